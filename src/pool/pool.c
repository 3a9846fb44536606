#include "pool/pool.h"

#include "base/text.h"
#include "job/restart.h"
#include "placement/host_set.h"
#include "plan/slots.h"
#include "pool/lease_hosts.h"

/* Up to this many hosts, each is the launcher's own child, so that none has to re-attach. */
enum { FLAT_MAX = 1024 };

enum { FIRST_RETRY_MS = 10000, LONGEST_RETRY_MS = 300000 }; /* between logins to lost hosts */

static void fail_to_open(struct pool *p, const struct error *why)
{
    if (!p->failure.status)
        p->failure = *why;
}

static void note_unrouted(struct pool *p)
{
    struct buf hosts = {0};

    for (uint32_t host = 0; host < p->fleet->roster.names.count; host++)
        host_set_add(&hosts, host, p->fleet->roster.states[host] != HOST_UP);
    leases_note_unrouted(&p->leases, buf_span(&hosts));
    buf_fini(&hosts);
}

static void lose_hosts(struct pool *p, const struct message *m)
{
    const struct slots *slots = &p->leases.slots;
    struct error why = error_from_text(m->lost.why);
    uint64_t before = slots->all;

    if (!p->is_open) {
        fail_to_open(p, &why);
        return;
    }
    p->hosts_up = 0;
    note_unrouted(p);
    leases_lose_hosts(&p->leases, m);
    if (slots->all < before && p->fleet->stage < FLEET_ENDING)
        notice("%s; the pool goes on with %llu slot%s", why.cause, (unsigned long long)slots->all,
               plural(slots->all));
}

/* A daemon that is leaving reports on no job any more, while its ranks may live on for their grace
 * period. So its host counts as cut off. */
static void take_leaving(struct pool *p, const struct message *m)
{
    struct buf host = {0};

    host_set_add(&host, m->host, 1);
    lose_hosts(p, &(struct message){.type = MSG_LOST,
                                    .hosts = buf_span(&host),
                                    .lost = {LOSS_CUT_OFF, m->error}});
    buf_fini(&host);
}

void pool_note_warning(struct pool *p, int number)
{
    struct error why;

    p->warning = number;
    fail(&why, "nothing starts after the warning signal %s", signal_name(number));
    why.status = STATUS_TIMEOUT;
    if (p->is_open)
        leases_close(&p->leases, &why);
}

void pool_signal(struct pool *p, int number)
{
    if (p->is_open)
        leases_signal(&p->leases, number);
    if (signal_is_warning(p->plan->options, number))
        pool_note_warning(p, number);
}

static void have_checked(struct pool *p, uint32_t host)
{
    struct slots *slots = &p->leases.slots;

    if (!p->checks || !slots->v[host].all.slots || slots->v[host].standing != STANDING_OPEN)
        return;
    checks_doubt(p->checks, host);
    slots_set_standing(slots, host, STANDING_CHECKING);
    *PUSH(p->checking, p->nchecking) = host;
}

static void note_sick_host(void *ctx, uint32_t host, const struct error *why, struct span words)
{
    struct pool *p = ctx;
    struct sick_hosts one = {0};
    struct buf text = {0};

    sick_hosts_add(&one, p->fleet->roster.names.v[host], why, words, &text);
    output_say(p->output, buf_span(&text));
    health_condemn(&p->health, host, why->cause, words);
    sick_hosts_fini(&one);
    buf_fini(&text);
}

static void advance_checks(struct pool *p)
{
    struct slots *slots = &p->leases.slots;
    size_t before = p->nchecking;

    checks_advance(p->checks);
    for (size_t i = p->nchecking; i--;) {
        uint32_t host = p->checking[i];

        if (checks_health(p->checks, host) == HEALTH_GOOD)
            slots_set_standing(slots, host, STANDING_OPEN);
        if (slots->v[host].standing != STANDING_CHECKING)
            p->checking[i] = p->checking[--p->nchecking];
    }
    if (p->nchecking < before) {
        p->leases.may_start = true;
        timer_start(&p->wake, p->fleet->loop, 0, NULL, NULL);
    }
}

void pool_note_success(struct pool *p, const struct lease *l)
{
    health_note_success(&p->health, l);
}

uint32_t pool_note_failure(struct pool *p, struct lease *l, const struct failure *f)
{
    if (p->leases.closed.status || (l->task ? l->task : l)->deserves_rerun)
        return NO_HOST;
    for (size_t i = 0; i < l->portions.count && !l->launch_lost_host; i++)
        have_checked(p, l->portions.v[i].host);
    return health_note_failure(&p->health, l, f);
}

static bool deliver(void *ctx, const struct message *m)
{
    struct pool *p = ctx;
    struct lease *lease = p->is_open ? leases_find(&p->leases, m->world) : NULL;

    if (checks_take(p->checks, m))
        return true;
    if (m->type == MSG_LOST)
        lose_hosts(p, m);
    else if (m->type == MSG_REATTACHED && p->is_open)
        leases_take_reattached(&p->leases, m->hosts);
    else if (m->type == MSG_SIGNALLED)
        pool_signal(p, m->signal);
    else if (m->type == MSG_LEAVING)
        take_leaving(p, m);
    else if (m->type == MSG_NOTE && (!lease || lease->releasing))
        output_note(p->output, p->plan->hosts.v[m->host].name, &m->note);
    else if (lease)
        return lease_take(lease, m);
    else if (m->type == MSG_FAIL && m->world == 0 && !p->is_open)
        p->failure = error_from_text(m->error);
    return true;
}

/* Tasks share the pool's output. A submitter has its own output, and pauses its own job when that
 * is full. */
static size_t backlog(void *ctx, enum lane lane)
{
    const struct pool *p = ctx;

    return p->plan->options->tasks ? output_backlog(p->output, lane) : 0;
}

static bool unreached(void *ctx, uint32_t host, const struct error *why)
{
    struct pool *p = ctx;

    if (p->is_open)
        trace("%s", why->cause);
    else
        fail_to_open(p, why);
    return false;
}

void pool_init(struct pool *p, struct loop *loop, struct plan *plan, struct host_access access,
               struct output *output)
{
    static const struct fleet_ops ops = {
        .deliver = deliver, .backlog = backlog, .unreached = unreached};
    static const struct checks_ops checks_ops = {.sick = note_sick_host};
    const struct options *o = plan->options;
    size_t hosts = o->join ? o->nodes : plan->hosts.count;

    *p = (struct pool){.plan = plan, .output = output};
    if (o->spares)
        notice("ignoring --spares: a pool uses all its hosts");
    if (o->nodes && !o->join)
        notice("ignoring --nodes: a pool needs all the hosts that are listed");
    plan->tree.pooled = plan->tree.list_interfaces = true;
    if (o->tasks)
        strv_add_all(&plan->tree.shared_env, plan->job.env.v);
    plan->tree.count_cores = plan->tree.count_places = true;
    plan->tree.resilient = true;
    plan->tree.only_first_host_serves = false;
    plan->tree.may_restart = o->tasks && o->restarts;
    plan->flat |= hosts <= FLAT_MAX && !options_origin(o, "--fanout");
    p->fleet = fleet_new(loop, plan, access, &ops, p);
    p->checks = checks_new(p->fleet, &checks_ops, p);
}

static void open_pool(struct pool *p)
{
    const struct hosts *hosts = &p->plan->hosts;
    struct slots *slots = &p->leases.slots;
    struct host_order order;

    slots_settle(p->plan, p->fleet->roster.info, &order);
    free(order.v);
    leases_init(&p->leases, hosts, p->fleet->roster.info, &p->plan->tree, p->fleet->overlay.node);
    for (uint32_t host = 0; host < hosts->count && slots->local_host == NO_HOST; host++)
        if (plan_is_local(p->plan, hosts->v[host].name))
            slots->local_host = host;
    for (uint32_t host = 0; host < hosts->count; host++)
        if (p->fleet->roster.states[host] !=
            HOST_UP) /* the places that --nodes MIN:MAX left empty */
            slots_lose(slots, host);
    p->health = (struct pool_health){
        .loop = p->fleet->loop, .leases = &p->leases, .can_probe = p->plan->options->tasks};
    p->hosts_up = p->fleet->roster.up;
    if (p->checks)
        p->leases.most_jobs = LAST_JOB_BEFORE_TRIALS;
    for (uint32_t host = 0; host < hosts->count; host++)
        have_checked(p, host);
    p->is_open = true;
    if (p->warning)
        pool_note_warning(p, p->warning);
    trace("the pool has %llu slot%s on %zu host%s", (unsigned long long)slots->all,
          plural(slots->all), hosts->count, plural(hosts->count));
}

static void take_new_hosts(struct pool *p)
{
    const struct roster *roster = &p->fleet->roster;
    struct slots *slots = &p->leases.slots;
    struct host_order order;
    bool gained = false;

    p->hosts_up = roster->up;
    for (uint32_t host = 0; host < roster_size(roster); host++) {
        if (roster->states[host] != HOST_UP || (host < slots->count && slots->v[host].all.slots))
            continue;
        if (!gained) {
            slots_settle(p->plan, roster->info, &order);
            free(order.v);
            leases_rename_hosts(&p->leases, &p->plan->hosts);
        }
        gained = true;
        slots_gain(slots, host, &roster->info[host]);
        health_forget(&p->health, host);
        have_checked(p, host);
        notice("%s has joined the pool, which now has %llu slot%s", roster->names.v[host],
               (unsigned long long)slots->all, plural(slots->all));
    }
    if (gained) {
        leases_review_queue(&p->leases);
        timer_start(&p->wake, p->fleet->loop, 0, NULL, NULL);
    }
}

static void retry_lost_hosts(void *ctx)
{
    fleet_restore(((struct pool *)ctx)->fleet);
}

/* A host that joins takes the place of a lost one, or else a new place. */
static void seek_hosts(struct pool *p)
{
    struct fleet *f = p->fleet;
    const struct join_server *server = f->source.access.join_server;

    if (server && join_server_waiting(server)) {
        fleet_restore(f);
        for (size_t waiting = join_server_waiting(server); waiting; waiting--)
            fleet_add_waiting(f);
    }
    if (!f->roster.failed && !f->roster.starting) {
        p->retry_ms = 0;
    } else if (!server && !timer_running(&p->retry)) {
        p->retry_ms = MIN(MAX(2 * p->retry_ms, FIRST_RETRY_MS), LONGEST_RETRY_MS);
        timer_start(&p->retry, f->loop, p->retry_ms, retry_lost_hosts, p);
    }
}

void pool_advance(struct pool *p)
{
    fleet_advance(p->fleet);
    if (p->fleet->stage != FLEET_UP || p->failure.status)
        return;
    if (!p->is_open)
        open_pool(p);
    if (p->fleet->roster.up != p->hosts_up)
        take_new_hosts(p);
    seek_hosts(p);
    advance_checks(p);
    fleet_advance(p->fleet); /* which sends what those have ordered */
    if (p->is_ready || p->nchecking)
        return;
    if (p->leases.slots.all || !p->checks)
        p->is_ready = true;
    else
        fail(&p->failure, "no host has passed its check");
}
