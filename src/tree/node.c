#include "tree/node.h"

#include <signal.h>

#include "base/error.h"
#include "base/log.h"
#include "tree/fence.h"
#include "tree/lanes.h"

enum {
    CONGESTED = 256 * 1024, /* bytes queued on a lane, from which its senders get no credit */
    WIDEST_WINDOW = 512 * 1024,
    ALL_WINDOWS = 2048 * 1024, /* shared out among the children, beyond their first windows */
};

struct neighbour {
    struct lanes lanes;
    void *handle;
    uint32_t first, end; /* a child's range */
    size_t index;        /* among the children */
    unsigned silence;    /* ticks */
    bool done, busy;
    struct neighbour *next_busy;
};

struct node {
    const struct node_ops *ops;
    void *ctx;
    bool root, suspended;
    bool bereft; /* a child has gone, so a count of the ranks below would come out short */
    uint32_t self;
    uint32_t first, end;       /* the hosts at and below this node */
    struct neighbour **routes; /* by host, from FIRST */
    struct neighbour *parent, **children;
    size_t nchildren;
    struct neighbour *busy; /* those with something to send, or credit owed */
    struct parcel *setup;
    struct world **worlds;
    size_t nworlds;
    struct fences fences;
};

static void mark_busy(struct node *node, struct neighbour *n)
{
    if (!n->busy) {
        n->busy = true;
        n->next_busy = node->busy;
        node->busy = n;
    }
}

static void send_to(struct node *node, struct neighbour *n, enum message type, struct span head,
                    struct span body)
{
    if (n) {
        lanes_send(&n->lanes, type, head, body);
        mark_busy(node, n);
    }
}

static void share_with(struct node *node, struct neighbour *n, enum message type, struct parcel *p)
{
    lanes_share(&n->lanes, message_lane(type), p);
    mark_busy(node, n);
}

static struct neighbour *child_for(const struct node *node, uint32_t host)
{
    return host >= node->first && host < node->end ? node->routes[host - node->first] : NULL;
}

static void set_range(struct node *node, uint32_t first, uint32_t count)
{
    node->first = first;
    node->end = first + count;
    node->routes = xcalloc(count, sizeof(struct neighbour *));
}

/* Points the hosts from FIRST to END that now lead to FROM at TO instead. */
static void reroute(struct node *node, uint32_t first, uint32_t end, const struct neighbour *from,
                    struct neighbour *to)
{
    for (uint32_t host = MAX(first, node->first); host < MIN(end, node->end); host++)
        if (node->routes[host - node->first] == from)
            node->routes[host - node->first] = to;
}

struct node *node_new(const struct node_ops *ops, void *ctx)
{
    struct node *node = NEW(struct node);

    *node = (struct node){.ops = ops, .ctx = ctx, .self = NO_HOST};
    return node;
}

static void neighbour_free(struct neighbour *n)
{
    lanes_fini(&n->lanes);
    free(n);
}

void node_free(struct node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < node->nchildren; i++)
        neighbour_free(node->children[i]);
    if (node->parent)
        neighbour_free(node->parent);
    for (size_t i = 0; i < node->nworlds; i++)
        world_free(node->worlds[i]);
    fences_fini(&node->fences);
    parcel_drop(node->setup);
    free(node->worlds);
    free(node->children);
    free(node->routes);
    free(node);
}

void node_make_root(struct node *node, uint32_t hosts, struct span setup)
{
    node->root = true;
    node->setup = parcel_new(MSG_SETUP, NO_BYTES, setup);
    set_range(node, 0, hosts);
}

struct neighbour *node_set_parent(struct node *node, void *handle)
{
    node->parent = NEW(struct neighbour);
    node->parent->handle = handle;
    return node->parent;
}

uint32_t node_share_size(uint32_t hosts, uint32_t fanout)
{
    return (hosts + fanout - 1) / fanout;
}

struct neighbour *node_adopt(struct node *node, uint32_t first, uint32_t count, char *const *names,
                             void *handle)
{
    struct neighbour *n = NEW(struct neighbour);
    struct buf share = {0};

    *n = (struct neighbour){
        .handle = handle, .first = first, .end = first + count, .index = node->nchildren};
    *PUSH(node->children, node->nchildren) = n;
    reroute(node, n->first, n->end, NULL, n);

    buf_u32(&share, first);
    strv_encode(&(struct strv){(char **)names, count}, &share);
    share_with(node, n, MSG_SETUP, node->setup);
    send_to(node, n, MSG_SHARE, buf_span(&share), NO_BYTES);
    buf_fini(&share);
    return n;
}

void node_drop(struct node *node, struct neighbour *n)
{
    for (struct neighbour **at = &node->busy; n->busy && *at; at = &(*at)->next_busy) {
        if (*at == n) {
            *at = n->next_busy;
            break;
        }
    }
    if (n == node->parent) {
        node->parent = NULL;
    } else {
        node->bereft = true;
        reroute(node, n->first, n->end, n, NULL);
        node->children[n->index] = node->children[--node->nchildren];
        node->children[n->index]->index = n->index;
    }
    neighbour_free(n);
}

static bool deliver(struct node *node, enum message type, struct span head, struct span body)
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

static bool pass_up(struct node *node, enum message type, struct span head, struct span body)
{
    if (node->root)
        return deliver(node, type, head, body);
    send_to(node, node->parent, type, head, body);
    return true;
}

static bool pass_to_all(struct node *node, enum message type, struct span head, struct span body)
{
    struct parcel *p = node->nchildren ? parcel_new(type, head, body) : NULL;

    for (size_t i = 0; i < node->nchildren; i++)
        share_with(node, node->children[i], type, p);
    parcel_drop(p);
    return node->root || deliver(node, type, head, body);
}

static bool pass_to_host(struct node *node, const struct neighbour *from, uint32_t host,
                         enum message type, struct span head, struct span body)
{
    struct neighbour *next = child_for(node, host);

    if (host == node->self && !node->root)
        return deliver(node, type, head, body);
    if (!next && message_lane(type) == LANE_DATA)
        next = node->parent;
    if (next != from) /* otherwise that host is lost, and the job is ending */
        send_to(node, next, type, head, body);
    return true;
}

static void report_deserter(struct node *node, uint32_t world, uint32_t rank)
{
    struct buf body = {0};

    buf_u32(&body, world);
    buf_u32(&body, rank);
    pass_up(node, MSG_DESERTED, buf_span(&body), NO_BYTES);
    buf_fini(&body);
}

static uint32_t members_below(const struct node *node, const struct group *g)
{
    uint32_t members = 0;

    for (size_t i = 0; i < g->count; i++) {
        uint32_t world = g->runs[i].world;
        struct placement_cursor at = {0};
        struct share s;

        if (world >= node->nworlds || (i && world == g->runs[i - 1].world))
            continue;
        while (placement_next(&node->worlds[world]->placement, &at, &s))
            if (s.host == node->self || child_for(node, s.host))
                members += group_overlap(g, world, s.first_rank, s.count);
    }
    return members;
}

static bool release(struct node *node, struct fence *f, struct span head, struct span body)
{
    struct parcel *p = NULL;
    bool here = false;

    fence_close(&node->fences, f);
    for (size_t i = 0; i < f->nsources; i++) {
        struct neighbour *child = child_for(node, f->sources[i]);

        if (child && !p)
            p = parcel_new(MSG_RELEASE, head, body);
        if (child)
            share_with(node, child, MSG_RELEASE, p);
        here |= f->sources[i] == node->self;
    }
    parcel_drop(p);

    bool valid = !here || deliver(node, MSG_RELEASE, head, body);
    fence_free(f);
    return valid;
}

static void complete(struct node *node, struct fence *f)
{
    struct buf head = {0};

    buf_bytes(&head, buf_span(&f->name));
    if (node->root) {
        buf_u32(&head, ++node->fences.released);
        trace("fence %u is complete: %u ranks, %zu bytes", node->fences.released, f->arrived,
              f->data.len);
        release(node, f, buf_span(&head), buf_span(&f->data));
    } else {
        buf_u32(&head, f->arrived);
        send_to(node, node->parent, MSG_FENCE, buf_span(&head), buf_span(&f->data));
        buf_fini(&f->data);
    }
    buf_fini(&head);
}

static void report_oversize_fence(struct node *node)
{
    struct buf body = {0};
    struct error err;

    fail(&err, "the ranks put more data in one fence than the limit of %d MiB", MESSAGE_MAX >> 20);
    buf_u8(&body, LOSS_NONE);
    error_encode(&err, &body);
    pass_up(node, MSG_FAIL, buf_span(&body), NO_BYTES);
    buf_fini(&body);
}

static bool arrive(struct node *node, uint32_t source, struct span name, uint32_t ranks,
                   struct span data)
{
    struct fence *f = fence_find(&node->fences, name);

    if (!f) {
        if (!(f = fence_open(&node->fences, name)))
            return false;
        f->expected = members_below(node, &f->group);

        const struct rank_run *gone = fence_deserter(&node->fences, f);
        if (gone)
            report_deserter(node, gone->world, gone->first);
    }
    if (f->data.len + data.len + name.len + 8 > MESSAGE_MAX) {
        report_oversize_fence(node);
        return true;
    }
    if (f->nsources == 0 || f->sources[f->nsources - 1] != source)
        *PUSH(f->sources, f->nsources) = source;
    buf_add(&f->data, data);
    f->arrived += ranks;
    if (f->arrived == f->expected && !node->bereft)
        complete(node, f);
    return true;
}

void node_enter_fence(struct node *node, struct span name, struct span data)
{
    arrive(node, node->self, name, 1, data);
}

void node_add_world_take(struct node *node, struct world *world)
{
    struct buf slice = {0};

    *PUSH(node->worlds, node->nworlds) = world;
    for (size_t i = 0; i < node->nchildren; i++) {
        struct neighbour *child = node->children[i];

        buf_clear(&slice);
        world_encode(world, child->first, child->end, &slice);
        send_to(node, child, MSG_WORLD, buf_span(&slice), NO_BYTES);
    }
    buf_fini(&slice);
}

static bool take_world(struct node *node, struct reader *r)
{
    struct world *world = world_decode(r);

    if (!world || world->id != node->nworlds || !node->routes) {
        world_free(world);
        return false;
    }
    node_add_world_take(node, world);
    node->ops->world(node->ctx, world);
    return true;
}

static bool take_share(struct node *node, struct span body)
{
    struct reader r = reader_of(body);
    uint32_t first = reader_u32(&r), count = reader_count(&r, 4);

    if (!node->setup || node->routes || count == 0 || (uint64_t)first + count > MAX_HOSTS)
        return false;
    node->self = first;
    set_range(node, first, count);
    return deliver(node, MSG_SHARE, body, NO_BYTES);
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
        return take_share(node, body);
    case MSG_WORLD:
        return take_world(node, &r);
    case MSG_RELEASE: {
        struct fence *f = fence_find(&node->fences, reader_bytes(&r));

        return f && release(node, f, body, NO_BYTES);
    }
    case MSG_PING:
        send_to(node, node->parent, MSG_PONG, NO_BYTES, NO_BYTES);
        break;
    default:
        break;
    }
    return deliver(node, type, body, NO_BYTES);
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
    return !r.failed && ranks > 0 && arrive(node, child->first, name, ranks, r.rest);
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
            reroute(node, first, second, from, NULL);
        if (from_above || !pass_up(node, type, head, body))
            return false;
        if (type == MSG_EXIT && fences_note_exit(&node->fences, first, second))
            report_deserter(node, first, second);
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
    mark_busy(node, from);
    if (!lanes_feed(&from->lanes, frame, take_message, &(struct feeding){node, from}))
        return FEED_BAD;
    return from->done ? FEED_DONE : FEED_OK;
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
            mark_busy(node, n);
        node->ops->written(n->handle);
    }
}

bool node_tick(struct node *node, struct neighbour *n)
{
    if (n != node->parent)
        send_to(node, n, MSG_PING, NO_BYTES, NO_BYTES);
    else if (node->suspended)
        return true;
    return ++n->silence <= NODE_TICKS;
}
