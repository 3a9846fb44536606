/* A pool: a tree with many jobs. It outlives the loss of hosts. */
#pragma once

#include "launcher/output.h"
#include "launcher/tree.h"
#include "pool/lease.h"

struct pool {
    struct plan *plan;
    struct output *output;
    struct tree *tree;
    bool is_open; /* the hosts have come up, and LEASES is in use */
    struct leases leases;
    struct error failure; /* why it will never open; its status is 0 otherwise */
};

/* Everything is borrowed. Logins begin at once. */
void pool_init(struct pool *p, struct loop *loop, struct plan *plan, struct tree_access access,
               struct output *output);
void pool_advance(struct pool *p); /* call before each wait, after the jobs have sent theirs */
