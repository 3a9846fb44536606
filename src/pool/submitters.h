/* The pool's side of submissions: it listens, and gives each submitter a lease. */
#pragma once

#include "link/listener.h"
#include "pool/pool.h"

struct submitters {
    struct pool *pool;
    struct listener listener;
    char *name; /* for POOL_VARIABLE */
    struct list all;
    struct error closed; /* why no job is taken any more; its status is 0 otherwise */
};

bool submitters_start(struct submitters *s, struct pool *pool, struct error *err);
void submitters_advance(struct submitters *s); /* call before each wait */
/* Has every submitter end its job, now and from now on. */
void submitters_stop(struct submitters *s, const struct error *why);
void submitters_disconnect(struct submitters *s);
