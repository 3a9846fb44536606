#include "pool/pool.h"

#include "base/text.h"
#include "job/restart.h"
#include "placement/host_set.h"
#include "plan/slots.h"
#include "pool/lease_hosts.h"

/* Up to this many hosts, each is the launcher's own child, so that none has to re-attach. */
enum { FLAT_MAX = 1024 };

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

static bool deliver(void *ctx, const struct message *m)
{
    struct pool *p = ctx;
    struct lease *lease = p->is_open ? leases_find(&p->leases, m->world) : NULL;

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
    fail_to_open(ctx, why);
    return false;
}

void pool_init(struct pool *p, struct loop *loop, struct plan *plan, struct host_access access,
               struct output *output)
{
    static const struct fleet_ops ops = {
        .deliver = deliver, .backlog = backlog, .unreached = unreached};
    const struct options *o = plan->options;
    size_t hosts = o->join ? o->nodes : plan->hosts.count;

    *p = (struct pool){.plan = plan, .output = output};
    if (o->spares)
        notice("ignoring --spares: a pool uses all its hosts");
    if (o->nodes && !o->join)
        notice("ignoring --nodes: a pool needs all the hosts that are listed");
    plan->tree.pooled = plan->tree.list_interfaces = true;
    plan->tree.count_cores = plan->tree.count_places = true;
    plan->tree.resilient = true;
    plan->tree.may_restart = false;
    plan->flat |= hosts <= FLAT_MAX && !options_origin(o, "--fanout");
    p->fleet = fleet_new(loop, plan, access, &ops, p);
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
    p->is_open = true;
    if (p->warning)
        pool_note_warning(p, p->warning);
    trace("the pool has %llu slot%s on %zu host%s", (unsigned long long)slots->all,
          plural(slots->all), hosts->count, plural(hosts->count));
}

void pool_advance(struct pool *p)
{
    fleet_advance(p->fleet);
    if (!p->is_open && p->fleet->stage == FLEET_UP && !p->failure.status)
        open_pool(p);
}
