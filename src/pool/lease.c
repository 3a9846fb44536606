#include "pool/lease.h"

#include "job/config.h"
#include "job/host_set.h"
#include "pool/grant.h"

static void send_to_tree(const struct leases *all, const struct message *m)
{
    all->ops->send(all->ctx, m);
}

static int by_host(const void *a, const void *b)
{
    uint32_t x = ((const struct member *)a)->host, y = ((const struct member *)b)->host;

    return x < y ? -1 : x > y;
}

static struct member *find_member(const struct lease *l, uint32_t host)
{
    struct member key = {host};

    return l->nmembers ? bsearch(&key, l->members, l->nmembers, sizeof key, by_host) : NULL;
}

static bool is_up(const struct lease *l, uint32_t host)
{
    return l->all->slots.v[host].all.slots;
}

/* To those of its own hosts that OWN names, or with no OWN to every host that knows of the job. */
static void send_to_members(const struct lease *l, struct message m, const struct span *own)
{
    struct buf hosts = {0};

    for (const struct member *each = l->members; each < l->members + l->nmembers; each++)
        host_set_add(&hosts, each->host, !own || host_set_has(*own, each->own_number));
    m.hosts = buf_span(&hosts);
    send_to_tree(l->all, &m);
    buf_fini(&hosts);
}

static void announce_world(const struct lease *l, const struct world *world)
{
    struct buf payload = {0};

    world_encode(world, 0, MAX_HOSTS, &payload);
    send_to_members(l, (struct message){MSG_WORLD, world->id, .payload = buf_span(&payload)}, NULL);
    buf_fini(&payload);
}

/* A host ignores a job or a world that it knows already, and the others start no rank of it. */
static void announce_to_hosts_of(struct lease *l, const struct lease *other)
{
    struct member *added = NULL;
    size_t count = 0;
    struct buf config = {0};

    for (size_t i = 0; i < other->portions.count; i++)
        if (!find_member(l, other->portions.v[i].host))
            *PUSH(added, count) = (struct member){other->portions.v[i].host, NO_HOST};
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        *PUSH(l->members, l->nmembers) = added[i];
    qsort(l->members, l->nmembers, sizeof *l->members, by_host);
    job_config_encode(&(struct job_config){0}, &config);
    send_to_members(l, (struct message){MSG_JOB, l->id, .payload = buf_span(&config)}, NULL);
    for (size_t i = 0; i < l->nworlds; i++)
        announce_world(l, l->all->ops->world(l->all->ctx, l->worlds[i]));
    buf_fini(&config);
    free(added);
}

static void introduce(void *ctx, uint32_t seeker, uint32_t publisher)
{
    struct lease *a = leases_find(ctx, seeker), *b = leases_find(ctx, publisher);

    if (a && b && a->state == LEASE_ANNOUNCED && b->state == LEASE_ANNOUNCED) {
        announce_to_hosts_of(a, b);
        announce_to_hosts_of(b, a);
    }
}

void leases_init(struct leases *all, const struct hosts *names, const struct host_info *info,
                 uint32_t seed, const struct leases_ops *ops, void *ctx)
{
    *all = (struct leases){ops, ctx, .last_port = seed % MASTER_PORTS};
    slots_init(&all->slots, names, info);
    name_service_init(&all->names, (struct sender){ops->send, ctx}, introduce, all);
}

static void lease_free(struct lease *l)
{
    if (l->id)
        table_remove(&l->all->by_id, BYTES_OF(l->id));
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
    slots_fini(&all->slots);
}

struct lease *leases_find(const struct leases *all, uint32_t world)
{
    uint32_t id = job_of(world);

    return table_get(&all->by_id, BYTES_OF(id));
}

/* Numbers go round, so that a late message about a job never meets another with its number. */
static void give_number(struct leases *all, struct lease *l)
{
    do
        all->last_number = all->last_number % MAX_JOBS + 1;
    while (leases_find(all, all->last_number << WORLD_BITS));
    l->id = all->last_number << WORLD_BITS;
    table_put(&all->by_id, BYTES_OF(l->id), l);
    all->started++;
}

static void give_port(struct leases *all, struct lease *l)
{
    do
        all->last_port = (all->last_port + 1) % MASTER_PORTS;
    while (all->port_users[all->last_port] && all->active.count < MASTER_PORTS);
    all->port_users[l->port = all->last_port]++;
}

static void grant(struct leases *all, struct lease *l, struct portions portions)
{
    struct buf bytes = {0};

    if (!l->id)
        give_number(all, l);
    give_port(all, l);
    l->state = LEASE_GRANTED;
    l->portions = portions;
    for (uint32_t i = 0; i < portions.count; i++)
        *PUSH(l->members, l->nmembers) = (struct member){portions.v[i].host, i};
    qsort(l->members, l->nmembers, sizeof *l->members, by_host);
    list_append(&all->active, &l->link);
    grant_encode(l->id >> WORLD_BITS, (uint16_t)(FIRST_MASTER_PORT + l->port), &all->slots,
                 &portions, &bytes);
    l->ops->granted(l->ctx, buf_span(&bytes));
    buf_fini(&bytes);
}

void leases_start_due(struct leases *all)
{
    while (all->may_start && all->by_id.count < MAX_JOBS) {
        struct portions portions = {0};
        struct waiter *w = queue_next(&all->queue, &all->slots, &portions);

        all->may_start = w;
        if (w)
            grant(all, LIST_ITEM(w, struct lease, waiter), portions);
    }
}

static bool enqueue(struct lease *l, const struct demand *d, struct error *err)
{
    if (!slots_admit(&l->all->slots, d, &l->waiter.claim, err))
        return false;
    l->state = LEASE_QUEUED;
    l->all->may_start = true;
    list_append(&l->all->queue, &l->waiter.link);
    return true;
}

static void dequeue(struct lease *l)
{
    list_remove(&l->all->queue, &l->waiter.link);
    l->all->may_start = true;
    l->state = LEASE_IDLE;
}

struct lease *lease_open(struct leases *all, const struct demand *d, const char *label,
                         const struct lease_ops *ops, void *ctx, struct error *err)
{
    struct lease *l = NEW(struct lease);

    *l = (struct lease){.all = all, .ops = ops, .ctx = ctx, .label = label};
    if (enqueue(l, d, err))
        return l;
    lease_free(l);
    return NULL;
}

static void forget_worlds(struct lease *l, uint32_t world_or_job)
{
    struct leases *all = l->all;

    for (size_t i = l->nworlds; i--;) {
        if (!world_is_within(l->worlds[i], world_or_job))
            continue;
        names_forget_world(&all->names.names, l->worlds[i]);
        if (all->ops->world(all->ctx, l->worlds[i])->index == 0)
            name_service_unpublish_all(&all->names, l->id);
        l->worlds[i] = l->worlds[--l->nworlds];
    }
    send_to_members(l, (struct message){MSG_FORGET, world_or_job}, NULL);
}

static void end_on_hosts(struct lease *l, bool at_once)
{
    for (size_t i = 0; l->state == LEASE_ANNOUNCED && i < l->nmembers; i++) {
        l->members[i].answers_owed = is_up(l, l->members[i].host) ? END_ANSWERS : 0;
        l->awaited += is_up(l, l->members[i].host);
    }
    if (l->state >= LEASE_ANNOUNCED) {
        l->state = LEASE_ENDING;
        send_to_members(l, (struct message){MSG_END, l->id, .end = {at_once}}, NULL);
    }
}

/* This may free L. */
static void settle(struct lease *l)
{
    struct leases *all = l->all;
    const struct demand *again = l->requeue;
    struct error why;

    if (!l->releasing || l->awaited)
        return;
    if (l->state == LEASE_ENDING)
        forget_worlds(l, l->id);
    if (l->state >= LEASE_GRANTED) {
        name_service_unpublish_all(&all->names, l->id);
        slots_give_back(&all->slots, &l->portions);
        list_remove(&all->active, &l->link);
        all->port_users[l->port]--;
        all->may_start = true;
    }
    l->state = LEASE_IDLE;
    l->nmembers = 0;
    l->releasing = false;
    l->requeue = NULL;
    if (!l->ops)
        lease_free(l);
    else if (again && !enqueue(l, again, &why))
        l->ops->refused(l->ctx, &why);
}

static void release(struct lease *l, const struct demand *requeue)
{
    if (l->state == LEASE_QUEUED)
        dequeue(l);
    if (l->state == LEASE_ANNOUNCED)
        end_on_hosts(l, false);
    if (l->awaited) /* what is left of its output has no reader to wait for */
        send_to_members(l, (struct message){MSG_PAUSE, l->id, .pause = {false}}, NULL);
    l->releasing = true;
    l->requeue = requeue;
    settle(l);
}

void lease_close(struct lease *l)
{
    l->ops = NULL;
    l->label = "a job that is being cleaned up";
    release(l, NULL);
}

void lease_renew(struct lease *l)
{
    release(l, l->waiter.claim.demand);
}

static bool send_world(struct lease *l, const struct message *m)
{
    struct world *world = world_decode(&(struct reader){.rest = m->payload});
    bool valid = world && world->id == m->world;
    struct placement own = valid ? world->placement : (struct placement){0};
    struct placement_cursor at = {0};

    if (valid)
        world->placement = (struct placement){0};
    for (struct share s; valid && placement_next(&own, &at, &s);)
        if ((valid = s.host < l->portions.count))
            placement_append(&world->placement, l->portions.v[s.host].host, s.node, s.count);
    if (valid && !l->all->ops->world(l->all->ctx, world->id))
        *PUSH(l->worlds, l->nworlds) = world->id;
    if (valid)
        announce_world(l, world);
    placement_fini(&own);
    world_free(world);
    return valid;
}

bool lease_send(struct lease *l, const struct message *m)
{
    struct message reply = *m;

    if (!l->id || job_of(m->world) != l->id)
        return false;
    if (m->type == MSG_FORGET && m->world == l->id) {
        release(l, NULL);
        return true;
    }
    if (l->state < LEASE_GRANTED || l->releasing)
        return true;
    switch (m->type) {
    case MSG_JOB:
        l->state = MAX(l->state, LEASE_ANNOUNCED);
        break;
    case MSG_WORLD:
        return l->state >= LEASE_ANNOUNCED && send_world(l, m);
    case MSG_END:
        if (m->world != l->id)
            break;
        end_on_hosts(l, m->end.at_once);
        return true;
    case MSG_FORGET:
        forget_worlds(l, m->world);
        return true;
    case MSG_REPLY:
        if (m->host >= l->portions.count)
            return false;
        reply.host = l->portions.v[m->host].host;
        send_to_tree(l->all, &reply);
        return true;
    case MSG_SHUTDOWN:
    case MSG_SUSPEND:
        return false;
    default:
        if (message_route(m->type) != ROUTE_HOSTS)
            return false;
    }
    send_to_members(l, *m, &m->hosts);
    return true;
}

static void take_answers(struct lease *l, struct member *from, uint8_t count)
{
    if (from && from->answers_owed) {
        from->answers_owed -= MIN(count, from->answers_owed);
        l->awaited -= from->answers_owed == 0;
    }
}

bool lease_take(struct lease *l, const struct message *m)
{
    struct member *from = find_member(l, m->host);
    struct message own = *m;

    if (m->type == MSG_REQUEST && m->request.kind != REQUEST_SPAWN) {
        const struct world *world = l->all->ops->world(l->all->ctx, m->world);

        return !world || name_service_take(&l->all->names, m, world->name);
    }
    if ((m->type == MSG_STDOUT_END || m->type == MSG_STDERR_END) && m->world == l->id)
        take_answers(l, from, 1);
    if (l->releasing) {
        settle(l);
        return true;
    }
    own.host = from ? from->own_number : NO_HOST;
    /* Any node that a fence passes through may send these two. */
    if (l->state < LEASE_ANNOUNCED ||
        (own.host == NO_HOST && m->type != MSG_FAIL && m->type != MSG_DESERTED))
        return true;
    return l->ops->deliver(l->ctx, &own);
}

static void lose_hosts(struct lease *l, const struct message *lost)
{
    struct message own = *lost;
    struct buf hosts = {0};

    for (struct member *each = l->members; each < l->members + l->nmembers; each++)
        if (!is_up(l, each->host))
            take_answers(l, each, END_ANSWERS);
    for (uint32_t i = 0; i < l->portions.count; i++)
        host_set_add(&hosts, i, host_set_has(lost->hosts, l->portions.v[i].host));
    own.host = NO_HOST;
    own.hosts = buf_span(&hosts);
    if (l->releasing)
        settle(l);
    else if (hosts.len)
        l->ops->deliver(l->ctx, &own);
    buf_fini(&hosts);
}

void leases_lose_hosts(struct leases *all, const struct message *lost)
{
    struct host_cursor at = host_set_between(lost->hosts, 0, (uint32_t)all->slots.count);
    struct error why;

    for (uint32_t host; host_set_next(&at, &host);)
        slots_lose(&all->slots, host);
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        lose_hosts(l, lost);
    LIST_FOR_EACH (w, &all->queue, struct waiter, link) {
        struct lease *l = LIST_ITEM(w, struct lease, waiter);

        if (!slots_admit(&all->slots, w->claim.demand, &w->claim, &why)) {
            dequeue(l);
            l->ops->refused(l->ctx, &why);
        }
    }
    all->may_start = true;
}

void leases_signal(struct leases *all, int number)
{
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        if (l->state == LEASE_ANNOUNCED)
            send_to_members(l, (struct message){MSG_SIGNAL, l->id, .job_signal = {(uint8_t)number}},
                            NULL);
}
