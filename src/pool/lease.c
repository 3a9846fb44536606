#include "pool/lease.h"

#include "base/log.h"
#include "placement/host_set.h"
#include "pool/lease_hosts.h"
#include "tree/recent.h"

static void introduce(void *ctx, uint32_t seeker, uint32_t publisher)
{
    struct lease *a = leases_find(ctx, seeker), *b = leases_find(ctx, publisher);

    if (a && b && a->state == LEASE_ANNOUNCED && b->state == LEASE_ANNOUNCED) {
        lease_add_hosts_of(a, b);
        lease_add_hosts_of(b, a);
    }
}

static void send_reply(void *ctx, const struct message *m)
{
    struct leases *all = ctx;

    message_send(all->tree, m);
    if (all->forgotten)
        recent_add(&all->replies, m);
}

void leases_init(struct leases *all, const struct hosts *names, const struct host_info *info,
                 const struct tree_config *config, struct node *root)
{
    *all = (struct leases){
        .root = root, .tree = node_sender(root), .config = config, .most_jobs = MAX_JOBS};
    all->last_port = info[0].free_port % MASTER_PORTS; /* so that two pools seldom collide */
    slots_init(&all->slots, names, info);
    name_service_init(&all->names, (struct sender){.send = send_reply, .ctx = all}, introduce, all);
    if (config->reattach.port)
        all->forgotten = xcalloc(names->count, sizeof *all->forgotten);
}

static void lease_free(struct lease *l)
{
    claim_fini(&l->waiter.claim);
    free(l->portions.v);
    free(l->members);
    free(l->worlds);
    free(l);
}

void leases_fini(struct leases *all)
{
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        lease_free(l);
    table_fini(&all->by_id, NULL);
    name_service_fini(&all->names);
    for (size_t host = 0; all->forgotten && host < all->slots.count; host++)
        buf_fini(&all->forgotten[host]);
    free(all->forgotten);
    buf_fini(&all->replies);
    slots_fini(&all->slots);
}

struct lease *lease_open(struct leases *all, const struct lease_request *request, struct error *err)
{
    struct lease *l = NEW(struct lease);
    bool is_retry = request->failed_on != NO_HOST;

    *l = (struct lease){.waiter.claim = {.is_launch = request->task,
                                         .home = request->task_host,
                                         .shuns = is_retry,
                                         .shunned = request->failed_on},
                        .all = all,
                        .ops = request->ops,
                        .ctx = request->ctx,
                        .label = request->label,
                        .launch_failed_on = NO_HOST};
    if (!lease_enqueue(l, request->demand, is_retry && !request->task, err)) {
        lease_free(l);
        return NULL;
    }
    if (request->task)
        lease_enter_task(l, request->task);
    return l;
}

static void end_on_hosts(struct lease *l, struct msg_end end)
{
    for (size_t i = 0; l->state == LEASE_ANNOUNCED && i < l->nmembers; i++)
        l->awaited += l->members[i].answers < END_ANSWERS;
    if (l->state >= LEASE_ANNOUNCED) {
        l->state = LEASE_ENDING;
        l->end = (struct msg_end){.at_once = l->end.at_once || end.at_once, .signal = end.signal};
        if (l->resends_owed) /* a host that has missed the job would not answer */
            lease_announce_empty_job(l);
        if (l->awaited)
            lease_send_to_members(l, (struct message){.type = MSG_END, .world = l->id, .end = end},
                                  NULL);
    }
}

/* Once a released job's hosts have cleaned up, gives its slots back, and frees or requeues L. */
static void settle(struct lease *l)
{
    struct leases *all = l->all;
    const struct demand *again = l->requeue;
    struct error why;

    if (!l->releasing || l->awaited)
        return;
    if (l->state == LEASE_ENDING)
        lease_forget(l, l->id);
    if (l->state >= LEASE_GRANTED) {
        name_service_unpublish_all(&all->names, l->id);
        slots_vacate(&all->slots, &l->portions);
        leases_deactivate(all, l);
        lease_forget_loan(l);
        all->may_start = true;
    }
    l->state = LEASE_IDLE;
    l->nmembers = 0;
    l->id = l->resends_owed = 0;
    l->releasing = l->paused = l->rerouted = false;
    l->end = (struct msg_end){0};
    l->requeue = NULL;
    if (!l->ops) {
        lease_leave_task(l);
        lease_free(l);
    } else if (again && !lease_enqueue(l, again, true, &why)) {
        l->ops->refused(l->ctx, &why);
    }
}

static void release(struct lease *l, const struct demand *requeue)
{
    if (l->state == LEASE_QUEUED)
        lease_dequeue(l);
    if (l->state == LEASE_ANNOUNCED)
        end_on_hosts(l, (struct msg_end){0});
    if (l->awaited) /* unpause: the job's remaining output has no reader to wait for */
        lease_send_to_members(
            l, (struct message){.type = MSG_PAUSE, .world = l->id, .pause = {false}}, NULL);
    if (l->awaited)
        lease_send_to_members(l, (struct message){.type = MSG_NO_FETCH, .world = l->id}, NULL);
    l->paused = false;
    l->releasing = true;
    l->requeue = requeue;
    settle(l);
}

void lease_close(struct lease *l)
{
    l->ops = NULL;
    LIST_FOR_EACH (launch, &l->launches, struct lease, in_task)
        lease_leave_task(launch);
    l->label = "a job that is being cleaned up";
    release(l, NULL);
}

void lease_renew(struct lease *l)
{
    release(l, l->waiter.claim.demand);
}

static bool send_world(struct lease *l, const struct message *m)
{
    struct world *own = message_world(m);
    struct placement_cursor at = {0};
    bool valid = true;

    if (!own)
        return false;

    struct world *world = world_unplaced(own);
    for (struct share s; valid && placement_next(&own->placement, &at, &s);)
        if ((valid = s.host < l->portions.count))
            placement_append(&world->placement, l->portions.v[s.host].host, s.node, s.count);
    if (valid && !node_world(l->all->root, world->id))
        *PUSH(l->worlds, l->nworlds) = world->id;
    if (valid)
        lease_send_to_members(l, message_of_world(world), NULL);
    world_free(world);
    world_free(own);
    return valid;
}

bool lease_send(struct lease *l, const struct message *m)
{
    struct message reply = *m;

    if (!l->id || job_of(m->world) != l->id)
        return true; /* M carries the job's number from before a renewal */
    if (m->type == MSG_FORGET && m->world == l->id) {
        release(l, NULL);
        return true;
    }
    if (l->releasing)
        return true;
    switch (m->type) {
    case MSG_JOB:
        l->state = MAX(l->state, LEASE_ANNOUNCED);
        l->resends_owed -= l->resends_owed > 0;
        lease_send_to_members(l, *m, &m->hosts);
        if (l->paused)
            lease_send_to_members(
                l, (struct message){.type = MSG_PAUSE, .world = l->id, .pause = {true}}, NULL);
        return true;
    case MSG_SHIP:
        if (l->resends_owed) /* some host has missed a part, and the job will start over */
            return true;
        break;
    case MSG_PAUSE:
        l->paused = m->pause.paused;
        break;
    case MSG_WORLD:
        return l->state >= LEASE_ANNOUNCED && send_world(l, m);
    case MSG_END:
        if (m->world != l->id)
            break;
        end_on_hosts(l, m->end);
        return true;
    case MSG_FORGET:
        lease_forget(l, m->world);
        return true;
    case MSG_REPLY:
        if (m->host >= l->portions.count)
            return false;
        reply.host = l->portions.v[m->host].host;
        message_send(l->all->tree, &reply);
        return true;
    case MSG_SHUTDOWN:
    case MSG_SUSPEND:
        return false;
    default:
        if (message_route(m->type) != ROUTE_HOSTS)
            return false;
    }
    lease_send_to_members(l, *m, &m->hosts);
    return true;
}

/* Counts a host's answers to MSG_END. A job with ends_unasked answers before the lease is ending.
 */
static void take_answers(struct lease *l, struct member *from, uint8_t count)
{
    if (from && from->answers < END_ANSWERS) {
        from->answers += count;
        l->awaited -= l->state == LEASE_ENDING && from->answers >= END_ANSWERS;
    }
}

/* A shortage that other jobs have a part in makes the host run one job fewer than it does now. */
static void take_shortage(struct lease *l, const struct portion *own)
{
    struct host_slots *h = &l->all->slots.v[own->host];

    if (h->free.slots + own->taken.slots >= h->all.slots)
        return;
    if (!h->withheld)
        notice("%s is short of descriptors, processes or memory, so it gets fewer jobs at once",
               l->all->slots.names.v[own->host].name);
    h->withheld = MIN(MAX(h->withheld, h->free.slots) + 1, h->all.slots - 1);
    (l->task ? l->task : l)->deserves_rerun = true;
}

bool lease_take(struct lease *l, const struct message *m)
{
    struct member *from = lease_find_member(l, m->host);
    struct message own = *m;

    if (m->type == MSG_REQUEST && m->request.kind != REQUEST_SPAWN) {
        const struct world *world = node_world(l->all->root, m->world);

        return !world || name_service_take(&l->all->names, m, world->name);
    }
    if ((m->type == MSG_STDOUT_END || m->type == MSG_STDERR_END) && m->world == l->id)
        take_answers(l, from, 1);
    if (l->releasing) {
        settle(l);
        return true;
    }
    own.host = from ? from->own_number : NO_HOST;
    /* MSG_FAIL and MSG_DESERTED may come from any daemon that a fence passes through. */
    if (l->state < LEASE_ANNOUNCED ||
        (own.host == NO_HOST && m->type != MSG_FAIL && m->type != MSG_DESERTED))
        return true;
    if (m->type != MSG_SHORTAGE)
        return l->ops->deliver(l->ctx, &own);
    take_shortage(l, &l->portions.v[own.host]);
    return true;
}

static void lose_hosts(struct lease *l, const struct message *lost)
{
    struct message own = *lost;
    struct buf hosts = {0};

    for (struct member *each = l->members; each < l->members + l->nmembers; each++) {
        each->is_lost |= host_set_has(lost->hosts, each->host);
        if (each->is_lost)
            take_answers(l, each, END_ANSWERS);
    }
    for (uint32_t i = 0; i < l->portions.count; i++) {
        struct portion *p = &l->portions.v[i];

        if (host_set_has(lost->hosts, p->host)) {
            host_set_add(&hosts, i, 1);
            p->taken = p->lent = (struct resources){0};
        }
    }
    if (hosts.len && l->task) {
        l->task->launch_lost_host = true;
        l->task->launch_was_cut_off |= lost->lost.loss == LOSS_CUT_OFF;
    }
    own.host = NO_HOST;
    own.hosts = buf_span(&hosts);
    if (l->releasing)
        settle(l);
    else if (hosts.len)
        l->ops->deliver(l->ctx, &own);
    buf_fini(&hosts);
}

void leases_rename_hosts(struct leases *all, const struct hosts *names)
{
    if (all->forgotten)
        all->forgotten = xrealloc(all->forgotten, names->count * sizeof *all->forgotten);
    for (size_t host = all->slots.count; all->forgotten && host < names->count; host++)
        all->forgotten[host] = (struct buf){0};
    slots_rename(&all->slots, names);
}

void leases_lose_hosts(struct leases *all, const struct message *lost)
{
    struct host_cursor at = host_set_between(lost->hosts, 0, (uint32_t)all->slots.count);

    for (uint32_t host; host_set_next(&at, &host);)
        slots_lose(&all->slots, host);
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        lose_hosts(l, lost);
    leases_review_queue(all);
}

void leases_close(struct leases *all, const struct error *why)
{
    if (all->closed.status)
        return;
    all->closed = *why;
    leases_review_queue(all);
    LIST_FOR_EACH (l, &all->active, struct lease, link) {
        if (l->releasing)
            continue;
        if (l->state == LEASE_GRANTED) { /* its hosts would miss the signal */
            all->turned_away++;
            l->ops->refused(l->ctx, why);
        } else {
            l->ops->warned(l->ctx, why);
        }
    }
}

void leases_signal(struct leases *all, int number)
{
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        /* A launch gets the signal from its task. */
        if (l->state == LEASE_ANNOUNCED && !l->waiter.claim.is_launch)
            lease_send_to_members(l,
                                  (struct message){.type = MSG_SIGNAL,
                                                   .world = l->id,
                                                   .job_signal = {(uint8_t)number}},
                                  NULL);
}
