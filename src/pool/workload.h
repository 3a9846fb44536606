/* What feeds a pool: a command whose descendants submit jobs, or a file of tasks. */
#pragma once

#include "pool/pool.h"

/* Each implementation embeds this as its first member. */
struct workload {
    const struct workload_ops *ops;
};

struct workload_ops {
    void (*start)(struct workload *w, struct pool *pool); /* once the pool is open */
    /* Called before each wait after START. False once the workload needs the hosts no more. */
    bool (*advance)(struct workload *w);
    void (*stop)(struct workload *w, enum cause cause, const struct error *why);
    void (*kill)(struct workload *w); /* after STOP: with no grace period */
    bool (*hosts_gone)(
        struct workload *w); /* at each turn once the fleet is over; false when done */
    struct error (*verdict)(struct workload *w);
    void (*describe)(struct workload *w, struct buf *out); /* its progress; may be NULL */
    /* As submitters_take_launch; may be NULL. */
    void (*take_launch)(struct workload *w, int fd, struct span purpose);
    void (*lose_patience)(struct workload *w); /* stop waiting for a slow reader; may be NULL */
};
