/* What a node sends, and when: queues, credit and pings. */
#include "tree/inside.h"

enum {
    CONGESTED = 256 * 1024, /* bytes queued on a lane, from which its senders get no credit */
    WIDEST_WINDOW = 512 * 1024,
    ALL_WINDOWS = 2048 * 1024, /* shared out among the children, beyond their first windows */
};

void flow_mark_busy(struct node *node, struct neighbour *n)
{
    if (!n->busy) {
        n->busy = true;
        n->next_busy = node->busy;
        node->busy = n;
    }
}

void flow_send(struct node *node, struct neighbour *n, enum message type, struct span head,
               struct span body)
{
    if (n) {
        lanes_send(&n->lanes, type, head, body);
        flow_mark_busy(node, n);
    }
}

void flow_share(struct node *node, struct neighbour *n, enum message type, struct parcel *p)
{
    lanes_share(&n->lanes, message_lane(type), p);
    flow_mark_busy(node, n);
}

bool node_is_congested(const struct node *node, enum lane lane)
{
    size_t backlog = node->ops->backlog(node->ctx, lane);

    if (lane == LANE_STDIN || lane == LANE_SHIP) {
        for (size_t i = 0; i < node->nchildren; i++)
            backlog = MAX(backlog, node->children[i]->lanes.out[lane].queued);
    } else if (node->parent) {
        backlog = MAX(backlog, node->parent->lanes.out[lane].queued);
    }
    return backlog >= CONGESTED;
}

bool node_is_drained(const struct node *node)
{
    for (enum lane lane = 0; node->parent && lane < LANE_COUNT; lane++)
        if (node->parent->lanes.out[lane].queued)
            return false;
    return true;
}

/* True if some credit has to wait. */
static bool return_credit(struct node *node, struct neighbour *n)
{
    size_t sharers = n == node->parent ? 1 : node->nchildren;
    uint32_t window = (uint32_t)MIN(WIDEST_WINDOW, LANE_WINDOW + ALL_WINDOWS / sharers);
    bool withheld = false;

    for (enum lane lane = LANE_DATA; lane < LANE_COUNT; lane++) {
        if (!lanes_owe_credit(&n->lanes, lane))
            continue;
        /* Wire-up data goes both ways, so to hold it back could deadlock. Its size is bounded. */
        if (lane != LANE_DATA && node_is_congested(node, lane))
            withheld = true;
        else
            lanes_return_credit(&n->lanes, lane, window, node->ops->write, n->handle);
    }
    return withheld;
}

void node_flush(struct node *node)
{
    struct neighbour *list = node->busy;

    /* Sending first may clear the congestion that would hold credit back. */
    for (struct neighbour *n = list; n; n = n->next_busy)
        lanes_flush(&n->lanes, node->ops->write, n->handle);
    node->busy = NULL;
    for (struct neighbour *n = list, *next; n; n = next) {
        next = n->next_busy;
        n->busy = false;
        if (return_credit(node, n))
            flow_mark_busy(node, n);
        node->ops->written(n->handle);
    }
}

bool node_tick(struct node *node, struct neighbour *n)
{
    if (n != node->parent)
        flow_send(node, n, MSG_PING, NO_BYTES, NO_BYTES);
    else if (node->suspended)
        return true;
    return ++n->silence <= NODE_TICKS;
}
