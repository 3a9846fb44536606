/* The pool's side of submissions, which gives each submitter a lease. The submitters of --pool call
 * the pool's socket. Those inside tasks come through tunnels from their daemons. */
#pragma once

#include "link/listener.h"
#include "pool/pool.h"

/* The owner sets POOL, and zeroes the rest. */
struct submitters {
    struct pool *pool;
    struct listener listener;
    char *name;          /* for POOL_VARIABLE */
    struct list callers; /* those that belong to no task, or have yet to say */
    struct list due;     /* those that submitters_advance has work for */
    struct error closed; /* why no job is taken any more; its status is 0 otherwise */
};

void submitters_advance(struct submitters *s); /* call before each wait */

bool submitters_listen(struct submitters *s, struct error *err);
/* Has every caller end its job, now and from now on. */
void submitters_stop(struct submitters *s, const struct error *why);
void submitters_disconnect(struct submitters *s);

/* Takes FD, the end of a tunnel from a launch inside a task. For PURPOSE, see daemon/launches.h. */
void submitters_take_launch(struct submitters *s, int fd, struct span purpose);
void submitters_resume(
    const struct lease *task);                  /* lets those of its launches that are done exit */
void submitters_drop(const struct lease *task); /* and ends their jobs */
