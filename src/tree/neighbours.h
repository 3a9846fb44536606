/* A node's parent and children: which hosts are reached through each, and the messages queued for
 * each. */
#pragma once

#include "tree/lanes.h"

struct neighbour {
    struct lanes lanes;
    void *handle;
    uint32_t first, end; /* for a child: it was given hosts FIRST to END - 1 */
    size_t index;        /* for a child: its index in the array of children */
    unsigned silence;    /* ticks since the neighbour last sent a frame */
    uint64_t visit;      /* the last neighbours_visit() that reached this child */
    bool done, busy;
    struct neighbour *next_busy;
};

/* A zeroed struct has no neighbours. */
struct neighbours {
    struct neighbour *parent, **children;
    size_t nchildren;
    uint32_t first, end;       /* the hosts at and below this node */
    struct neighbour **routes; /* the child that leads to each host, by host - FIRST */
    struct neighbour *busy;    /* a list of those with bytes to send or credit owed */
    uint64_t visits;
};

void neighbours_fini(struct neighbours *all);
/* Sets the node's range to hosts FIRST to END - 1. A later call may only raise END. */
void neighbours_set_range(struct neighbours *all, uint32_t first, uint32_t end);
struct neighbour *neighbours_add_parent(struct neighbours *all, void *handle);
/* Adds a child that is responsible for hosts FIRST to END - 1. Of those, only the members of HOSTS
 * are routed to it. */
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

/* N may be NULL, for a neighbour that is lost; the message is then dropped. */
void neighbours_send(struct neighbours *all, struct neighbour *n, const struct message *m);
void neighbours_share(struct neighbours *all, struct neighbour *n, struct shared_message *m);
void neighbours_mark_busy(struct neighbours *all, struct neighbour *n);

/* The bytes queued on LANE: for the parent, or on LANE_SHIP, which runs downwards, for the child
 * with the longest queue. */
size_t neighbours_backlog(const struct neighbours *all, enum lane lane);

struct flush_ops {
    frame_writer *write;
    void (*written)(void *handle);
    bool (*is_congested)(const void *ctx, enum lane lane); /* if so, LANE's credit is withheld */
};

/* Writes the queued bytes that credit allows, and returns the credit that neighbours are owed. */
void neighbours_flush(struct neighbours *all, const struct flush_ops *ops, const void *ctx);
