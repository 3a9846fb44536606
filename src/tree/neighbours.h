/* A node's parent and children: which hosts lie behind each, and what waits to be sent to it. */
#pragma once

#include "tree/lanes.h"

struct neighbour {
    struct lanes lanes;
    void *handle;
    uint32_t first, end; /* the hosts that a child was given */
    size_t index;        /* among the children */
    unsigned silence;    /* ticks */
    uint64_t visit;      /* the last search that found it */
    bool done, busy;
    struct neighbour *next_busy;
};

/* All zeros is none. */
struct neighbours {
    struct neighbour *parent, **children;
    size_t nchildren;
    uint32_t first, end;       /* the hosts at and below this node */
    struct neighbour **routes; /* by host, from FIRST */
    struct neighbour *busy;    /* those with something to send, or that are owed credit */
    uint64_t visits;
};

void neighbours_fini(struct neighbours *all);
/* Makes the node's range the hosts from FIRST up to END. It may only grow, at its end. */
void neighbours_set_range(struct neighbours *all, uint32_t first, uint32_t end);
struct neighbour *neighbours_add_parent(struct neighbours *all, void *handle);
/* The child answers for the hosts from FIRST up to END. Those among HOSTS are routed to it. */
struct neighbour *neighbours_add_child(struct neighbours *all, uint32_t first, uint32_t end,
                                       struct span hosts, void *handle);
void neighbours_remove(struct neighbours *all, struct neighbour *n);

struct neighbour *neighbours_route(const struct neighbours *all, uint32_t host); /* or NULL */
void neighbours_unroute(struct neighbours *all, uint32_t host);
void neighbours_hosts_behind(const struct neighbours *all, const struct neighbour *child,
                             struct buf *hosts);
/* Calls VISIT once for each child that leads to any of HOSTS. */
void neighbours_visit(struct neighbours *all, struct span hosts,
                      void (*visit)(void *ctx, struct neighbour *child), void *ctx);

/* N may be NULL, for a neighbour that is lost. */
void neighbours_send(struct neighbours *all, struct neighbour *n, const struct message *m);
void neighbours_share(struct neighbours *all, struct neighbour *n, struct shared_message *m);
void neighbours_mark_busy(struct neighbours *all, struct neighbour *n);

/* How many bytes of a lane wait for the slowest of those that it leads to. */
size_t neighbours_backlog(const struct neighbours *all, enum lane lane);

struct flush_ops {
    frame_writer *write;
    void (*written)(void *handle);
    bool (*is_congested)(const void *ctx, enum lane lane); /* so its credit must wait */
};

/* Writes what credit allows, and the credit that is owed. */
void neighbours_flush(struct neighbours *all, const struct flush_ops *ops, const void *ctx);
