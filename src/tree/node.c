#include "tree/node.h"

#include <signal.h>

#include "placement/host_set.h"
#include "tree/fence.h"
#include "tree/replay.h"
#include "tree/stack_merge.h"

/* A lane with this many bytes queued is congested, and its senders get no more credit. */
enum { CONGESTED = 256 * 1024 };

struct node {
    const struct node_ops *ops;
    void *ctx;
    bool root, suspended;
    bool shutting_down; /* hosts now await their last acknowledgements, so send those at once */
    bool detached;      /* this node has lost its parent, and may get another */
    uint32_t self;
    struct shared_message *config;
    struct neighbours neighbours;
    struct node_worlds worlds;
    struct fences fences;
    struct outbox outbox;
    struct inbox *inboxes; /* by host, at the launcher */
    size_t ninboxes;
    struct table stacks_passed; /* see tree/stack_merge.h */
};

static bool deliver(struct node *node, const struct message *m)
{
    return node->ops->deliver(node->ctx, m);
}

static void send_for_fences(void *ctx, const struct message *m)
{
    if (m->type == MSG_RELEASE)
        deliver(ctx, m);
    else
        node_send(ctx, m);
}

struct node *node_new(const struct node_ops *ops, void *ctx)
{
    struct node *node = NEW(struct node);

    *node = (struct node){.ops = ops, .ctx = ctx, .self = NO_HOST};
    node->fences = (struct fences){.neighbours = &node->neighbours,
                                   .worlds = &node->worlds,
                                   .self = NO_HOST,
                                   .own = {send_for_fences, node}};
    return node;
}

void node_free(struct node *node)
{
    if (!node)
        return;
    fences_fini(&node->fences);
    node_worlds_fini(&node->worlds);
    neighbours_fini(&node->neighbours);
    shared_message_drop(node->config);
    outbox_fini(&node->outbox);
    free(node->inboxes);
    table_fini(&node->stacks_passed, NULL);
    free(node);
}

void node_make_root(struct node *node, uint32_t hosts, struct span config)
{
    node->root = true;
    node->config = shared_message_new(&(struct message){MSG_CONFIG, .payload = config});
    node_grow(node, hosts);
}

void node_grow(struct node *node, uint32_t hosts)
{
    neighbours_set_range(&node->neighbours, 0, hosts);
    while (node->ninboxes < hosts)
        PUSH(node->inboxes, node->ninboxes);
}

void node_make_reliable(struct node *node)
{
    node->fences.reliable = true;
}

struct neighbour *node_set_parent(struct node *node, void *handle)
{
    struct neighbour *parent = neighbours_add_parent(&node->neighbours, handle);

    node->detached = false;
    fences_resend(&node->fences);
    return parent;
}

/* How many levels a tree needs for HOSTS, if each parent has WIDTH children. */
static uint32_t depth_for(uint32_t hosts, uint32_t width)
{
    uint32_t depth = 0;

    for (; hosts; depth++)
        hosts = (hosts - 1) / width; /* the hosts below the child with the largest share */
    return depth;
}

/* Each level of the tree adds the time of a login, and each child takes some of its parent's time.
 * So the tree is the narrowest of those that are as shallow as FANOUT allows: 256 hosts become 16
 * shares of 16, not 128 shares of 2.
 *
 * In a very large job, ranks that fetch data from other shares cost the launcher far more time than
 * a further level would. Collectives pair ranks at distances that are powers of two, so a few
 * shares whose size is a power of two keep most fetches within one share. */
uint32_t node_share_size(uint32_t hosts, uint32_t fanout)
{
    enum { MANY_HOSTS = 4096, FEW_SHARES = 16 };
    uint32_t depth = depth_for(hosts, fanout), width = 1, size = 1;

    if (depth <= 1)
        return 1;
    while (depth_for(hosts, width) > depth)
        width++;
    if (hosts <= MANY_HOSTS || width <= FEW_SHARES)
        return (hosts + width - 1) / width;
    while (size * FEW_SHARES < hosts)
        size *= 2;
    return size;
}

struct neighbour *node_adopt(struct node *node, uint32_t first, uint32_t count, char *const *names,
                             void *handle)
{
    struct neighbours *all = &node->neighbours;
    struct buf share = {0};

    host_set_add(&share, first, count);

    struct neighbour *n = neighbours_add_child(all, first, first + count, buf_span(&share), handle);
    for (uint32_t host = first; node->root && host < first + count; host++)
        node->inboxes[host] = (struct inbox){0};
    buf_clear(&share);
    strv_encode(&(struct strv){(char **)names, count}, &share);
    neighbours_share(all, n, node->config);
    neighbours_send(all, n,
                    &(struct message){MSG_SHARE, .host = first, .payload = buf_span(&share)});
    buf_fini(&share);
    return n;
}

struct neighbour *node_readopt(struct node *node, uint32_t first, uint32_t count, struct span hosts,
                               void *handle)
{
    struct neighbour *n =
        neighbours_add_child(&node->neighbours, first, first + count, hosts, handle);
    struct host_cursor at = host_set_all(hosts);

    for (uint32_t host; host_set_next(&at, &host);) {
        struct message ack = inbox_ack(&node->inboxes[host], host, true);

        node_send(node, &ack);
    }
    return n;
}

void node_drop(struct node *node, struct neighbour *n)
{
    neighbours_remove(&node->neighbours, n);
    fences_note_unrouted(&node->fences);
}

void node_set_detached(struct node *node, bool detached)
{
    node->detached = detached;
}

void node_lose(struct node *node, struct neighbour *child, enum loss loss, const struct error *why)
{
    uint32_t first = child->first;
    struct buf hosts = {0};

    neighbours_hosts_behind(&node->neighbours, child, &hosts);
    neighbours_remove(&node->neighbours, child);
    node_send(node, &(struct message){MSG_LOST, .hosts = buf_span(&hosts),
                                      .lost = {(uint8_t)loss, error_text_of(why), first}});
    buf_fini(&hosts);
}

struct world *node_world(const struct node *node, uint32_t id)
{
    const struct node_world *w = node_worlds_find(&node->worlds, id);

    return w ? w->plan : NULL;
}

static bool take_share(struct node *node, const struct message *m)
{
    struct reader names = reader_of(m->payload);
    uint32_t count = reader_count(&names, 4);

    if (!node->config || node->self != NO_HOST || count == 0 ||
        (uint64_t)m->host + count > MAX_HOSTS)
        return false;
    node->self = node->fences.self = m->host;
    neighbours_set_range(&node->neighbours, m->host, m->host + count);
    return true;
}

static bool take_from_parent(struct node *node, const struct message *m)
{
    switch (m->type) {
    case MSG_CONFIG:
        if (node->config)
            return false;
        node->config = shared_message_new(m);
        break;
    case MSG_SHARE:
        if (!take_share(node, m))
            return false;
        break;
    case MSG_RELEASE:
        fences_take_release(&node->fences, m);
        return true;
    case MSG_PING:
        neighbours_send(&node->neighbours, node->neighbours.parent, &(struct message){MSG_PONG});
        break;
    default:
        break;
    }
    return deliver(node, m);
}

static bool take_from_child(struct node *node, struct neighbour *child, const struct message *m)
{
    child->done |= m->type == MSG_DONE;
    return m->type != MSG_FENCE || fences_take_arrival(&node->fences, child, m);
}

struct multicast {
    struct node *node;
    const struct message *message;
    const struct world *world; /* for MSG_WORLD */
    struct shared_message *shared;
};

static void pass_to_child(void *ctx, struct neighbour *child)
{
    struct multicast *cast = ctx;
    struct neighbours *all = &cast->node->neighbours;
    struct message sliced = *cast->message;
    struct buf slice = {0};

    if (!cast->world) {
        if (!cast->shared)
            cast->shared = shared_message_new(cast->message);
        neighbours_share(all, child, cast->shared);
        return;
    }
    world_encode(cast->world, child->first, child->end, &slice);
    sliced.payload = buf_span(&slice);
    neighbours_send(all, child, &sliced);
    buf_fini(&slice);
}

/* Decodes and records the world in M, unless it is known already: a world is announced again when
 * the job gains hosts. Returns NULL if M is malformed. */
static const struct world *learn_world(struct node *node, const struct message *m)
{
    struct reader r = reader_of(m->payload);
    const struct world *known = node_world(node, m->world);
    struct world *world = known ? NULL : world_decode(&r);

    if (world && world->id == m->world)
        return node_worlds_add_take(&node->worlds, world)->plan;
    world_free(world);
    return known;
}

static void acknowledge(struct node *node, uint32_t host)
{
    struct message ack = inbox_ack(&node->inboxes[host], host, false);

    node_send(node, &ack);
}

static bool pass_to_hosts(struct node *node, const struct message *m)
{
    struct multicast cast = {.node = node, .message = m};

    if (m->type == MSG_WORLD && !(cast.world = learn_world(node, m)))
        return false;
    node->shutting_down |= m->type == MSG_SHUTDOWN;
    for (uint32_t host = 0; m->type == MSG_SHUTDOWN && host < node->ninboxes; host++)
        if (node->inboxes[host].unacknowledged)
            acknowledge(node, host);
    if (m->type == MSG_QUERY)
        table_fini(&node->stacks_passed, NULL);
    if (m->type == MSG_SUSPEND)
        node->suspended = m->signal == SIGSTOP;
    neighbours_visit(&node->neighbours, m->hosts, pass_to_child, &cast);
    shared_message_drop(cast.shared);

    bool valid = !host_set_has(m->hosts, node->self) || deliver(node, m);
    if (m->type == MSG_DEATH)
        fences_note_death(&node->fences, m->world, &m->death);
    if (m->type == MSG_FORGET) {
        fences_forget(&node->fences, m->world);
        node_worlds_remove(&node->worlds, m->world);
    }
    return valid;
}

/* Whether M should be handled now. At the launcher, returns false for a numbered message that is a
 * duplicate, or that is out of order and will be sent again. */
static bool is_in_turn(struct node *node, const struct message *m)
{
    bool ack_is_due = false;

    if (!node->root || m->host >= node->ninboxes || !(m->numbered || m->type == MSG_REPLAY))
        return true;

    bool in_turn = inbox_take(&node->inboxes[m->host], m, &ack_is_due);
    if (ack_is_due || (in_turn && node->shutting_down))
        acknowledge(node, m->host);
    return in_turn;
}

/* Removes the routes to those HOSTS that are still reached through FROM, and adds them to GONE. The
 * other hosts have re-attached elsewhere since FROM's report. */
static void unroute(struct node *node, const struct neighbour *from, struct span hosts,
                    struct buf *gone)
{
    struct host_cursor at = host_set_all(hosts);

    for (uint32_t host; host_set_next(&at, &host);) {
        if (neighbours_route(&node->neighbours, host) != from)
            continue;
        neighbours_unroute(&node->neighbours, host);
        host_set_add(gone, host, 1);
    }
}

static void send_up(struct node *node, const struct message *m)
{
    struct message merged = *m;
    struct buf fresh = {0};

    if (m->type == MSG_STATUS && node->neighbours.parent) {
        stacks_merge(&node->stacks_passed, m, &fresh);
        merged.status.stacks = buf_span(&fresh);
    }
    neighbours_send(&node->neighbours, node->neighbours.parent, &merged);
    buf_fini(&fresh);
}

static bool pass_to_launcher(struct node *node, const struct neighbour *from,
                             const struct message *m)
{
    bool unroutes = m->type == MSG_HAND_BACK || m->type == MSG_LOST;
    struct message news = *m;
    struct buf gone = {0};

    if (!is_in_turn(node, m))
        return true;
    if (unroutes) {
        unroute(node, from, m->hosts, &gone);
        news.hosts = buf_span(&gone);
    }

    bool valid = !node->root || (unroutes && !gone.len) || deliver(node, &news);
    buf_fini(&gone);
    send_up(node, m);
    if (unroutes)
        fences_note_unrouted(&node->fences);
    if (m->type == MSG_EXIT)
        fences_note_exit(&node->fences, m->world, m->exit.rank);
    return valid;
}

static bool pass_to_host(struct node *node, const struct neighbour *from, uint32_t host,
                         const struct message *m)
{
    struct neighbour *child = neighbours_route(&node->neighbours, host);
    struct neighbour *next = child ? child : node->neighbours.parent;

    if (host == node->self && !node->root && m->type == MSG_ACK) {
        outbox_take_ack(&node->outbox, &m->ack, node->self, &node->neighbours);
        return true;
    }
    if (host == node->self && !node->root)
        return deliver(node, m);
    if (next != from) /* a message that would go back to its sender is for a lost host */
        neighbours_send(&node->neighbours, next, m);
    return true;
}

static bool pass_to_rank(struct node *node, const struct neighbour *from, const struct message *m)
{
    const struct world *world = node_world(node, m->world);

    return !world || pass_to_host(node, from, placement_host_of(&world->placement, m->rank), m);
}

/* FROM is NULL for this process's own messages. */
static bool route(struct node *node, struct neighbour *from, const struct message *m)
{
    bool from_above = from && from == node->neighbours.parent, from_below = from && !from_above;

    switch (message_route(m->type)) {
    case ROUTE_CHILD:
        return from_above && take_from_parent(node, m);
    case ROUTE_PARENT:
        return from_below && take_from_child(node, from, m);
    case ROUTE_HOSTS:
        return !from_below && pass_to_hosts(node, m);
    case ROUTE_LAUNCHER:
        return !from_above && pass_to_launcher(node, from, m);
    case ROUTE_HOST:
        return pass_to_host(node, from, m->host, m);
    case ROUTE_RANK:
        return pass_to_rank(node, from, m);
    }
    return false;
}

void node_send(struct node *node, const struct message *m)
{
    struct message own = *m;

    if (message_route(m->type) != ROUTE_HOST)
        own.host = node->self;
    if (message_route(m->type) == ROUTE_LAUNCHER && node->fences.reliable && !node->root)
        outbox_keep(&node->outbox, &own);
    if (m->type == MSG_FENCE)
        fences_enter(&node->fences, m);
    else
        route(node, NULL, &own);
}

static void send_to_node(void *ctx, const struct message *m)
{
    node_send(ctx, m);
}

struct sender node_sender(struct node *node)
{
    return (struct sender){send_to_node, node};
}

struct feeding {
    struct node *node;
    struct neighbour *from;
};

static bool take_message(void *ctx, const struct message *m)
{
    const struct feeding *f = ctx;

    return route(f->node, f->from, m);
}

enum feed_result node_feed(struct node *node, struct neighbour *from, struct span frame)
{
    from->silence = 0;
    neighbours_mark_busy(&node->neighbours, from);
    if (!lanes_feed(&from->lanes, frame, take_message, &(struct feeding){node, from}))
        return FEED_BAD;
    return from->done ? FEED_DONE : FEED_OK;
}

bool node_is_congested(const struct node *node, enum lane lane)
{
    return (node->detached && lane != LANE_SHIP) ||
           node->ops->backlog(node->ctx, lane) >= CONGESTED ||
           neighbours_backlog(&node->neighbours, lane) >= CONGESTED;
}

static bool is_congested(const void *ctx, enum lane lane)
{
    return node_is_congested(ctx, lane);
}

void node_flush(struct node *node)
{
    neighbours_flush(&node->neighbours,
                     &(struct flush_ops){node->ops->write, node->ops->written, is_congested}, node);
}

bool node_is_acknowledged(const struct node *node)
{
    for (size_t lane = 0; lane < UPWARD_LANES; lane++)
        if (node->outbox.lanes[lane].kept.len)
            return false;
    return true;
}

bool node_is_drained(const struct node *node)
{
    for (enum lane lane = 0; lane < LANE_SHIP; lane++)
        if (neighbours_backlog(&node->neighbours, lane))
            return false;
    return true;
}

bool node_tick(struct node *node, struct neighbour *n)
{
    if (n != node->neighbours.parent)
        neighbours_send(&node->neighbours, n, &(struct message){MSG_PING});
    else if (node->suspended)
        return true;
    return ++n->silence <= NODE_TICKS;
}
