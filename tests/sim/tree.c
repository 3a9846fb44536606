/* Made-up links and logins, and the little that the launcher and a daemon do around their node. */
#include <string.h>

#include "fuzz/fixture.h"
#include "job/host_info.h"
#include "job/mapper.h"
#include "sim/sim.h"

enum { TICK_US = 30000000 / NODE_TICKS, SETUP_BYTES = 4096, PATIENCE_US = 600000000 };

/* One end of a link. Before the link is up, the parent's end is the login. */
struct end {
    struct list_link link;
    struct process *owner;
    struct end *other;
    struct neighbour *neighbour; /* NULL unless it is open */
    uint32_t first, count;
    uint64_t last_arrival;
    struct end *older;
};

struct packet {
    struct end *to;
    size_t size;
    char bytes[];
};

static bool is_launcher(const struct process *p)
{
    return p->host == NO_HOST;
}

void process_send(struct process *p, enum message type, struct buf *body)
{
    node_send(p->node, type, buf_span(body), NO_BYTES);
    buf_fini(body);
}

static void report(struct process *p, enum loss loss, const char *what, uint32_t host)
{
    struct buf body = {0};
    struct error why;

    fail(&why, "%s %s", what, p->sim->hosts.v[host].name);
    buf_u8(&body, loss);
    error_encode(&why, &body);
    process_send(p, MSG_FAIL, &body);
}

static uint64_t spend_on_packet(struct process *p, size_t size)
{
    const struct costs *costs = &p->sim->s->costs;

    return sim_spend(p, costs->message + costs->megabyte * size / 1000000);
}

static void arrive(struct process *p, void *arg);

/* No bytes at all is the end of the stream. */
static void transmit(void *handle, struct span head, struct span body)
{
    struct end *from = handle, *to = from->other;
    struct sim *sim = from->owner->sim;
    size_t size = head.len + body.len;
    struct packet *packet = sim_alloc(sizeof *packet + size);

    *packet = (struct packet){to, size};
    memcpy(mempcpy(packet->bytes, head.ptr, head.len), body.ptr, body.len);
    from->owner->bytes += size;
    to->owner->bytes += size;

    uint64_t at = spend_on_packet(from->owner, size) + sim->s->costs.latency + sim_jitter(sim);
    to->last_arrival = MAX(to->last_arrival, at);
    sim_at(to->owner, to->last_arrival, arrive, packet);
}

static void shut(struct end *e)
{
    if (!e || !e->neighbour)
        return;
    node_drop(e->owner->node, e->neighbour);
    e->neighbour = NULL;
    if (e != e->owner->parent)
        list_remove(&e->owner->children, &e->link);
    transmit(e, NO_BYTES, NO_BYTES);
}

static void shut_children(struct process *p)
{
    while (p->children.first)
        shut(LIST_ITEM(p->children.first, struct end, link));
}

static void end_job(struct process *p)
{
    p->ending = true;
    p->logins = (struct list){0};
    ranks_kill(p);
}

static void lose(struct end *e, enum loss loss)
{
    struct process *p = e->owner;

    shut(e);
    if (e != p->parent) {
        p->sim->result.struck = true;
        report(p, loss, "lost", e->first);
        return;
    }
    shut_children(p);
    end_job(p);
}

static void arrive(struct process *p, void *arg)
{
    struct packet *packet = arg;
    struct end *e = packet->to;

    if (!p->frozen && e->neighbour) {
        spend_on_packet(p, packet->size);

        enum feed_result fed = packet->size ? node_feed(p->node, e->neighbour,
                                                        (struct span){packet->bytes, packet->size})
                                            : FEED_OK;
        if (fed == FEED_BAD)
            p->sim->result.wrong = "a message was taken for malformed";
        if (fed != FEED_OK)
            shut(e);
        else if (packet->size == 0)
            lose(e, LOSS_DEAD);
    }
    free(packet);
}

static struct end *end_new(struct process *owner, uint32_t first, uint32_t count)
{
    struct end *e = sim_alloc(sizeof *e);

    *e = (struct end){.owner = owner, .first = first, .count = count};
    e->older = owner->sim->ends;
    owner->sim->ends = e;
    return e;
}

static void queue_logins(struct process *p, uint32_t first, uint32_t count, uint32_t share)
{
    for (uint32_t i = 0; !p->ending && i < count; i += share)
        list_append(&p->logins, &end_new(p, first + i, MIN(share, count - i))->link);
}

static void tick(struct process *p, void *arg)
{
    if (p->dead || p->frozen || p->done)
        return;
    sim_at(p, p->sim->now + TICK_US, tick, NULL);
    for (struct list_link *at = p->children.first, *next; at; at = next) {
        struct end *e = LIST_ITEM(at, struct end, link);

        next = at->next;
        if (!node_tick(p->node, e->neighbour))
            lose(e, LOSS_CUT_OFF);
    }
}

static void add_world(struct sim *sim, struct world *world)
{
    roster_add_world(&sim->roster, world);
    node_add_world_take(sim->launcher.node, world);
}

static void spawn(struct sim *sim, struct reader *r)
{
    struct world *w = NEW(struct world);
    struct mapper *m = mapper_new(&sim->hosts, sim->roster.busy);
    struct buf reply = {0};
    struct request q;
    struct error err;

    request_decode(&q, r);
    apps_decode(&w->apps, &(struct reader){.rest = q.body});
    w->id = (uint32_t)sim->roster.nworlds;
    w->size = w->apps.v[0].count;
    mapper_deal(m, w->size, NULL, (struct deal_policy){0}, &err);
    mapper_finish(m, &w->placement);
    mapper_free(m);
    add_world(sim, w);
    request_start_reply(&q, true, &reply);
    process_send(&sim->launcher, MSG_REPLY, &reply);
}

static bool launcher_takes(struct sim *sim, enum message type, struct reader *r)
{
    struct reader fields = *r;
    uint32_t first = reader_u32(&fields), second = reader_u32(&fields);
    uint64_t ms = sim->now / 1000;
    struct rank_exit e;
    struct error why;

    if (type == MSG_HOST_UP && ++sim->up == sim->s->hosts && !sim->launcher.ending)
        add_world(sim, world_of(sim->s->hosts, sim->s->each));
    if (type == MSG_HAND_BACK)
        queue_logins(&sim->launcher, first, second - first, 1);
    if (type == MSG_REQUEST && !sim->launcher.ending)
        spawn(sim, r);
    if (type == MSG_ABORT)
        outcome_abort(&sim->outcome, first, second, reader_u32(&fields), NO_BYTES, ms);
    if (type == MSG_DESERTED)
        outcome_deserted(&sim->outcome, first, second, ms);
    if (type == MSG_FAIL) {
        enum loss loss = reader_u8(r);

        error_decode(&why, r);
        outcome_lose(&sim->outcome, loss, &why, ms);
    }
    if (type != MSG_EXIT)
        return true;
    if (!rank_exit_decode(&e, r) || !roster_note_exit(&sim->roster, &e))
        return false;
    outcome_exit(&sim->outcome, &e, ms);
    return true;
}

static void take_share(struct process *p, struct reader *r)
{
    struct interface eth0 = {"eth0", address_loopback};
    struct buf body = {0};

    reader_u32(r);
    strv_decode(&p->names, r);
    buf_u32(&body, p->host);
    host_info_encode(&(struct host_info){1, .interfaces = {&eth0, 1}, .link = eth0.address}, &body);
    process_send(p, MSG_HOST_UP, &body);

    uint32_t below = (uint32_t)p->names.count - 1;
    queue_logins(p, p->host + 1, below, node_share_size(below, p->sim->s->fanout));
    if (below)
        sim_at(p, p->sim->now + TICK_US, tick, NULL);
}

static bool deliver(void *ctx, enum message type, struct reader *r)
{
    struct process *p = ctx;

    if (is_launcher(p))
        return launcher_takes(p->sim, type, r);
    if (type == MSG_SHARE)
        take_share(p, r);
    if (type == MSG_END)
        end_job(p);
    return type == MSG_RELEASE ? pmi_release(p->pmi, r) : type != MSG_REPLY || pmi_reply(p->pmi, r);
}

static void take_world(void *ctx, const struct world *world)
{
    ranks_begin(ctx, world);
}

static size_t no_backlog(void *ctx, enum lane lane)
{
    return 0;
}

static void written(void *handle)
{
}

static const struct node_ops node_ops = {transmit, written, deliver, take_world, no_backlog};

static void daemon_begins(struct process *p, void *arg)
{
    p->node = node_new(&node_ops, p);
    p->parent->neighbour = node_set_parent(p->node, p->parent);
}

static void logged_in(struct process *p, void *arg)
{
    struct end *e = arg;
    struct sim *sim = p->sim;
    struct process *child = &sim->daemons[e->first];
    bool refused = child->dead || (sim->s->head_only && !is_launcher(p));
    struct buf body = {0};

    p->logging_in--;
    if (p->ending || p->dead || p->frozen)
        return;
    if (refused && is_launcher(p)) {
        sim->result.struck = true;
        report(p, LOSS_NONE, "cannot start on", e->first);
    } else if (refused) {
        buf_u32(&body, e->first);
        buf_u32(&body, e->first + e->count);
        process_send(p, MSG_HAND_BACK, &body);
    } else {
        child->parent = e->other = end_new(child, 0, 0);
        e->other->other = e;
        sim_at(child, sim->now, daemon_begins, NULL);
        e->neighbour = node_adopt(p->node, e->first, e->count,
                                  p->names.v + e->first - (is_launcher(p) ? 0 : p->host), e);
        list_append(&p->children, &e->link);
        p->most_children = MAX(p->most_children, p->children.count);
    }
}

static void agent_connects(struct process *p, void *arg)
{
    struct process *parent = ((struct end *)arg)->owner;

    sim_at(parent, sim_spend(p, p->sim->s->costs.login_child), logged_in, arg);
}

static void wake(struct process *p, void *arg)
{
}

/* The real loop flushes once a turn, so what reaches a busy process goes on in one frame. */
static bool is_in_mid_turn(struct process *p)
{
    uint64_t now = p->sim->now;

    if (p->turn_ends < now && now < p->busy_until)
        sim_at(p, p->turn_ends = p->busy_until, wake, NULL);
    return now < p->turn_ends;
}

void process_settle(struct process *p)
{
    struct sim *sim = p->sim;

    if (!p->node || p->dead || p->frozen)
        return;
    if (is_launcher(p) && !p->ending &&
        (sim->outcome.must_end || (sim->roster.nworlds && !sim->roster.live))) {
        end_job(p);
        node_send(p->node, MSG_END, SPAN("\0"), NO_BYTES);
    }
    for (; p->logins.first && p->logging_in < sim->s->fanout; p->logging_in++) {
        struct end *e = LIST_ITEM(p->logins.first, struct end, link);

        list_remove(&p->logins, &e->link);
        sim_at(&sim->daemons[e->first],
               sim_spend(p, sim->s->costs.login_parent) + sim->s->costs.login_wait +
                   sim_jitter(sim),
               agent_connects, e);
    }
    if (is_in_mid_turn(p))
        return;
    node_flush(p->node);
    if (p->done || !p->ending || p->running || p->children.count || !node_is_drained(p->node))
        return;
    p->done = true;
    if (is_launcher(p))
        sim->result.ended_us = MAX(sim->now, p->busy_until);
    else if (p->parent->neighbour)
        transmit(p->parent, SPAN("\0\0\0\0\0"), BYTES_OF((uint8_t){MSG_DONE}));
}

static void kill_host(struct process *p, void *arg)
{
    p->frozen = false;
    if (p->node) {
        shut(p->parent);
        shut_children(p);
    }
    p->dead = true;
}

/* In the end its guard kills it, which frees the hosts below. */
static void freeze_host(struct process *p, void *arg)
{
    p->frozen = true;
    sim_at(p, p->sim->now + (uint64_t)TICK_US * NODE_TICKS * 3 / 2, kill_host, NULL);
}

static void launcher_begins(struct process *p, void *arg)
{
    static const char setup[SETUP_BYTES];
    struct sim *sim = p->sim;
    struct error err;

    for (uint32_t host = 0; host < sim->s->hosts; host++) {
        strv_add_take(&p->names, xformat("node%05u", host));
        hosts_add(&sim->hosts, &(struct host){p->names.v[host], .slots = sim->s->each}, &err);
    }
    roster_init(&sim->roster, &sim->hosts);
    sim->outcome.roster = &sim->roster;
    p->node = node_new(&node_ops, p);
    node_make_root(p->node, sim->s->hosts, BYTES_OF(setup));
    queue_logins(p, 0, sim->s->hosts, node_share_size(sim->s->hosts, sim->s->fanout));
    tick(p, NULL);
}

static void bury(struct process *p)
{
    struct result *r = &p->sim->result;

    if (p->node && !p->dead && !p->done)
        r->wrong = "a process never ended";
    r->bytes = MAX(r->bytes, p->bytes);
    r->memory = MAX(r->memory, (uint64_t)p->peak_memory);
    r->children = MAX(r->children, p->most_children);
    ranks_free(p);
    node_free(p->node);
    strv_fini(&p->names);
}

struct result simulate(const struct scenario *s)
{
    struct sim sim = {s, .random = s->seed, .daemons = xcalloc(s->hosts, sizeof *sim.daemons)};

    sim.launcher = (struct process){&sim, .host = NO_HOST};
    for (uint32_t host = 0; host < s->hosts; host++)
        sim.daemons[host] = (struct process){&sim, .host = host};
    sim_at(&sim.launcher, 0, launcher_begins, NULL);
    if (s->fault > FAULT_NO_INIT)
        sim_at(&sim.daemons[s->victim], s->fault == FAULT_NO_LOGIN ? 0 : s->fault_at,
               s->fault == FAULT_HOST_FREEZES ? freeze_host : kill_host, NULL);
    while (sim.now < PATIENCE_US && sim_step(&sim))
        continue;

    sim.result.cause = sim.outcome.cause;
    sim.result.culprit = sim.outcome.rank;
    sim.result.verdict = outcome_verdict(&sim.outcome);
    roster_fini(&sim.roster);
    hosts_fini(&sim.hosts);
    for (uint32_t host = 0; host < s->hosts; host++)
        bury(&sim.daemons[host]);
    bury(&sim.launcher);
    for (struct end *e = sim.ends, *older; e; e = older) {
        older = e->older;
        free(e);
    }
    free(sim.heap);
    free(sim.daemons);
    return sim.result;
}
