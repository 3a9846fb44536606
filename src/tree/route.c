/* Where each message goes from a node. */
#include <signal.h>

#include "tree/inside.h"

bool route_deliver(struct node *node, enum message type, struct span head, struct span body)
{
    struct buf joined = {0};

    if (head.len && body.len) {
        buf_add(&joined, head);
        buf_add(&joined, body);
    }

    struct reader r = reader_of(joined.len ? buf_span(&joined) : head.len ? head : body);
    bool valid = node->ops->deliver(node->ctx, type, &r);
    buf_fini(&joined);
    return valid;
}

bool route_up(struct node *node, enum message type, struct span head, struct span body)
{
    if (node->root)
        return route_deliver(node, type, head, body);
    flow_send(node, node->parent, type, head, body);
    return true;
}

static bool pass_to_all(struct node *node, enum message type, struct span head, struct span body)
{
    struct parcel *p = node->nchildren ? parcel_new(type, head, body) : NULL;

    for (size_t i = 0; i < node->nchildren; i++)
        flow_share(node, node->children[i], type, p);
    parcel_drop(p);
    return node->root || route_deliver(node, type, head, body);
}

static bool pass_to_host(struct node *node, const struct neighbour *from, uint32_t host,
                         enum message type, struct span head, struct span body)
{
    struct neighbour *next = node_child_for(node, host);

    if (host == node->self && !node->root)
        return route_deliver(node, type, head, body);
    if (!next && message_lane(type) == LANE_DATA)
        next = node->parent;
    if (next != from) /* otherwise that host is lost, and the job is ending */
        flow_send(node, next, type, head, body);
    return true;
}

static bool take_from_parent(struct node *node, enum message type, struct span body)
{
    struct reader r = reader_of(body);

    switch (type) {
    case MSG_SETUP:
        if (node->setup)
            return false;
        node->setup = parcel_new(type, NO_BYTES, body);
        break;
    case MSG_SHARE:
        return node_take_share(node, body);
    case MSG_WORLD:
        return node_take_world(node, &r);
    case MSG_RELEASE: {
        struct fence *f = fence_find(&node->fences, reader_bytes(&r));

        return f && gather_release(node, f, body, NO_BYTES);
    }
    case MSG_PING:
        flow_send(node, node->parent, MSG_PONG, NO_BYTES, NO_BYTES);
        break;
    default:
        break;
    }
    return route_deliver(node, type, body, NO_BYTES);
}

static bool take_from_child(struct node *node, struct neighbour *child, enum message type,
                            struct span body)
{
    struct reader r = reader_of(body);

    if (type != MSG_FENCE) {
        child->done |= type == MSG_DONE;
        return true;
    }

    struct span name = reader_bytes(&r);
    uint32_t ranks = reader_u32(&r);
    return !r.failed && ranks > 0 && gather_arrive(node, child->first, name, ranks, r.rest);
}

/* FROM is NULL for this process's own messages. */
static bool route(struct node *node, struct neighbour *from, enum message type, struct span head,
                  struct span body)
{
    bool from_above = from && from == node->parent, from_below = from && !from_above;
    struct reader r = reader_of(head);
    uint32_t first = reader_u32(&r), second = reader_u32(&r);

    switch (message_route(type)) {
    case ROUTE_CHILD:
        return from_above && take_from_parent(node, type, head);
    case ROUTE_PARENT:
        return from_below && take_from_child(node, from, type, head);
    case ROUTE_ALL:
        if (type == MSG_SIGNAL)
            node->suspended = head.len && head.ptr[0] == SIGSTOP;
        return !from_below && pass_to_all(node, type, head, body);
    case ROUTE_ROOT:
        if (type == MSG_HAND_BACK && from_below)
            node_reroute(node, first, second, from, NULL);
        if (from_above || !route_up(node, type, head, body))
            return false;
        if (type == MSG_EXIT && fences_note_exit(&node->fences, first, second))
            gather_report_deserter(node, first, second);
        return true;
    case ROUTE_HOST:
        return pass_to_host(node, from, first, type, head, body);
    case ROUTE_RANK:
        return first < node->nworlds &&
               pass_to_host(node, from, placement_host_of(&node->worlds[first]->placement, second),
                            type, head, body);
    }
    return false;
}

void node_send(struct node *node, enum message type, struct span head, struct span body)
{
    route(node, NULL, type, head, body);
}

struct feeding {
    struct node *node;
    struct neighbour *from;
};

static bool take_message(void *ctx, enum message type, struct span body)
{
    const struct feeding *f = ctx;

    return route(f->node, f->from, type, body, NO_BYTES);
}

enum feed_result node_feed(struct node *node, struct neighbour *from, struct span frame)
{
    from->silence = 0;
    flow_mark_busy(node, from);
    if (!lanes_feed(&from->lanes, frame, take_message, &(struct feeding){node, from}))
        return FEED_BAD;
    return from->done ? FEED_DONE : FEED_OK;
}
