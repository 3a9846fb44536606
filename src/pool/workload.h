/* What feeds a pool: a command whose descendants submit jobs, or a file of tasks. */
#pragma once

#include "pool/pool.h"

/* Embedded in its owner, first. */
struct workload {
    const struct workload_ops *ops;
};

struct workload_ops {
    void (*start)(struct workload *w, struct pool *pool); /* once the pool is open */
    /* Called before each wait from then on. False once it needs the hosts no more. */
    bool (*advance)(struct workload *w);
    void (*stop)(struct workload *w, enum cause cause, const struct error *why);
    void (*kill)(struct workload *w);       /* after STOP: with no grace */
    bool (*hosts_gone)(struct workload *w); /* at each turn after the tree's end; false when done */
    struct error (*verdict)(struct workload *w);
    void (*describe)(struct workload *w, struct buf *out); /* its progress; may be NULL */
    void (*lose_patience)(struct workload *w); /* after STOP: with a paused reader; may be NULL */
};
