#include "tree/node.h"

#include "placement/host_set.h"
#include "tree/route.h"

/* A lane with this many bytes queued is congested, and its senders get no more credit. */
enum { CONGESTED = 256 * 1024 };
/* The same for output that waits for a writer. So little is still in the CPU's cache when its turn
 * comes. */
enum { WRITER_CONGESTED = 60 * 1024 };

static void send_for_fences(void *ctx, const struct message *m)
{
    struct node *node = ctx;

    if (m->type == MSG_RELEASE)
        node->deliver(node->ctx, m);
    else
        node_send(node, m);
}

struct node *node_new(const struct node_ops *ops, void *ctx)
{
    struct node *node = NEW(struct node);

    *node = (struct node){.ops = ops, .ctx = ctx, .deliver = ops->deliver, .self = NO_HOST};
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
    return node_worlds_plan(&node->worlds, id);
}

void node_send(struct node *node, const struct message *m)
{
    route_own_message(node, m);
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

    return route_message(f->node, f->from, m);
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
           node->ops->backlog(node->ctx, lane) >=
               (lane == LANE_SHIP ? CONGESTED : WRITER_CONGESTED) ||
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
