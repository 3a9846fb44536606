#include "tree/route.h"

#include <signal.h>

#include "placement/host_set.h"
#include "tree/stack_merge.h"

static bool deliver(struct node *node, const struct message *m)
{
    return node->deliver(node->ctx, m);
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
    struct world *world; /* for MSG_WORLD */
    struct shared_message *shared;
};

static void pass_to_child(void *ctx, struct neighbour *child)
{
    struct multicast *cast = ctx;
    struct neighbours *all = &cast->node->neighbours;

    if (cast->world) {
        struct message sliced = *cast->message;

        sliced.announced =
            (struct msg_world){.plan = cast->world, .first = child->first, .end = child->end};
        neighbours_send(all, child, &sliced);
    } else if (host_set_is_single(cast->message->hosts)) {
        neighbours_send(all, child, cast->message);
    } else {
        if (!cast->shared)
            cast->shared = shared_message_new(cast->message);
        neighbours_share(all, child, cast->shared);
    }
}

/* Records the world in M, unless it is known already: a world is announced again when the job gains
 * hosts. Returns NULL if M is malformed. */
static struct world *learn_world(struct node *node, const struct message *m)
{
    struct world *world = node_worlds_plan(&node->worlds, m->world);

    if (!world && (world = message_world(m)))
        node_worlds_add_take(&node->worlds, world);
    return world;
}

static void acknowledge(struct node *node, uint32_t host)
{
    struct message ack = inbox_ack(&node->inboxes[host], host, false);

    route_own_message(node, &ack);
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
    const struct world *world = node_worlds_plan(&node->worlds, m->world);

    return !world || pass_to_host(node, from, placement_host_of(&world->placement, m->rank), m);
}

bool route_message(struct node *node, struct neighbour *from, const struct message *m)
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

void route_own_message(struct node *node, const struct message *m)
{
    struct message own = *m;

    if (message_route(m->type) != ROUTE_HOST)
        own.host = node->self;
    if (message_route(m->type) == ROUTE_LAUNCHER && node->fences.reliable && !node->root)
        outbox_keep(&node->outbox, &own);
    if (m->type == MSG_FENCE)
        fences_enter(&node->fences, m);
    else
        route_message(node, NULL, &own);
}
