/* A node, as the files that make it up share it. */
#pragma once

#include "tree/fence.h"
#include "tree/lanes.h"
#include "tree/node.h"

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

struct neighbour *node_child_for(const struct node *node, uint32_t host); /* or NULL */
/* Points the hosts from FIRST to END that now lead to FROM at TO instead. */
void node_reroute(struct node *node, uint32_t first, uint32_t end, const struct neighbour *from,
                  struct neighbour *to);
/* Here and below, false means a malformed message. */
bool node_take_world(struct node *node, struct reader *r);
bool node_take_share(struct node *node, struct span body);

void flow_mark_busy(struct node *node, struct neighbour *n);
/* N may be NULL, for a neighbour that is lost. */
void flow_send(struct node *node, struct neighbour *n, enum message type, struct span head,
               struct span body);
void flow_share(struct node *node, struct neighbour *n, enum message type, struct parcel *p);

/* To this process, and towards the launcher. */
bool route_deliver(struct node *node, enum message type, struct span head, struct span body);
bool route_up(struct node *node, enum message type, struct span head, struct span body);

void gather_report_deserter(struct node *node, uint32_t world, uint32_t rank);
bool gather_release(struct node *node, struct fence *f, struct span head, struct span body);
/* SOURCE is the host, ours or a child's, that is to hear of the release. */
bool gather_arrive(struct node *node, uint32_t source, struct span name, uint32_t ranks,
                   struct span data);
