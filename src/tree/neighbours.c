#include "tree/neighbours.h"

#include <string.h>

#include "placement/host_set.h"

enum {
    WIDEST_WINDOW = 512 * 1024,
    ALL_WINDOWS = 2048 * 1024, /* extra credit, divided among the children */
};

static void neighbour_free(struct neighbour *n)
{
    if (n)
        lanes_fini(&n->lanes);
    free(n);
}

void neighbours_fini(struct neighbours *all)
{
    for (size_t i = 0; i < all->nchildren; i++)
        neighbour_free(all->children[i]);
    neighbour_free(all->parent);
    free(all->children);
    free(all->routes);
}

void neighbours_set_range(struct neighbours *all, uint32_t first, uint32_t end)
{
    size_t known = all->end - all->first, size = sizeof(struct neighbour *);

    all->routes = xrealloc(all->routes, (end - first) * size);
    memset(all->routes + known, 0, (end - first - known) * size);
    all->first = first;
    all->end = end;
}

struct neighbour *neighbours_add_parent(struct neighbours *all, void *handle)
{
    all->parent = NEW(struct neighbour);
    all->parent->handle = handle;
    return all->parent;
}

struct neighbour *neighbours_add_child(struct neighbours *all, uint32_t first, uint32_t end,
                                       struct span hosts, void *handle)
{
    struct host_cursor at = host_set_between(hosts, MAX(first, all->first), MIN(end, all->end));
    struct neighbour *n = NEW(struct neighbour);

    *n = (struct neighbour){.handle = handle, .first = first, .end = end, .index = all->nchildren};
    *PUSH(all->children, all->nchildren) = n;
    for (uint32_t host; host_set_next(&at, &host);)
        all->routes[host - all->first] = n;
    return n;
}

void neighbours_remove(struct neighbours *all, struct neighbour *n)
{
    for (struct neighbour **at = &all->busy; n->busy && *at; at = &(*at)->next_busy) {
        if (*at == n) {
            *at = n->next_busy;
            break;
        }
    }
    if (n == all->parent) {
        all->parent = NULL;
    } else {
        for (uint32_t host = n->first; host < MIN(n->end, all->end); host++)
            if (neighbours_route(all, host) == n)
                neighbours_unroute(all, host);
        all->children[n->index] = all->children[--all->nchildren];
        all->children[n->index]->index = n->index;
    }
    neighbour_free(n);
}

struct neighbour *neighbours_route(const struct neighbours *all, uint32_t host)
{
    return host >= all->first && host < all->end ? all->routes[host - all->first] : NULL;
}

void neighbours_unroute(struct neighbours *all, uint32_t host)
{
    if (neighbours_route(all, host))
        all->routes[host - all->first] = NULL;
}

void neighbours_hosts_behind(const struct neighbours *all, const struct neighbour *child,
                             struct buf *hosts)
{
    for (uint32_t host = child->first; host < child->end; host++)
        if (neighbours_route(all, host) == child)
            host_set_add(hosts, host, 1);
}

void neighbours_visit(struct neighbours *all, struct span hosts,
                      void (*visit)(void *ctx, struct neighbour *child), void *ctx)
{
    struct host_cursor at = host_set_between(hosts, all->first, all->end);
    uint64_t this_visit = ++all->visits;

    for (uint32_t host; host_set_next(&at, &host);) {
        struct neighbour *child = all->routes[host - all->first];

        if (child && child->visit != this_visit) {
            child->visit = this_visit;
            visit(ctx, child);
        }
    }
}

void neighbours_mark_busy(struct neighbours *all, struct neighbour *n)
{
    if (!n->busy) {
        n->busy = true;
        n->next_busy = all->busy;
        all->busy = n;
    }
}

void neighbours_send(struct neighbours *all, struct neighbour *n, const struct message *m)
{
    if (n) {
        lanes_send(&n->lanes, m);
        neighbours_mark_busy(all, n);
    }
}

void neighbours_share(struct neighbours *all, struct neighbour *n, struct shared_message *m)
{
    lanes_share(&n->lanes, m);
    neighbours_mark_busy(all, n);
}

size_t neighbours_backlog(const struct neighbours *all, enum lane lane)
{
    size_t backlog = 0;

    if (lane != LANE_SHIP)
        return all->parent ? all->parent->lanes.out[lane].queued : 0;
    for (size_t i = 0; i < all->nchildren; i++)
        backlog = MAX(backlog, all->children[i]->lanes.out[lane].queued);
    return backlog;
}

/* Returns the credit that N is owed. Returns true if some was withheld because of congestion. */
static bool return_credit(const struct neighbours *all, struct neighbour *n,
                          const struct flush_ops *ops, const void *ctx)
{
    size_t sharers = n == all->parent ? 1 : all->nchildren;
    uint32_t window = (uint32_t)MIN(WIDEST_WINDOW, LANE_WINDOW + ALL_WINDOWS / sharers);
    bool withheld = false;

    for (enum lane lane = LANE_DATA; lane < LANE_COUNT; lane++) {
        if (!lanes_owe_credit(&n->lanes, lane))
            continue;
        /* The data lane runs both ways, so withholding its credit could deadlock. */
        if (lane != LANE_DATA && ops->is_congested(ctx, lane))
            withheld = true;
        else
            lanes_return_credit(&n->lanes, lane, window, ops->write, n->handle);
    }
    return withheld;
}

void neighbours_flush(struct neighbours *all, const struct flush_ops *ops, const void *ctx)
{
    struct neighbour *list = all->busy;

    /* Sending first may clear the congestion that would hold credit back. */
    for (struct neighbour *n = list; n; n = n->next_busy)
        lanes_flush(&n->lanes, ops->write, n->handle);
    all->busy = NULL;
    for (struct neighbour *n = list, *next; n; n = next) {
        next = n->next_busy;
        n->busy = false;
        if (return_credit(all, n, ops, ctx))
            neighbours_mark_busy(all, n);
        ops->written(n->handle);
    }
}
