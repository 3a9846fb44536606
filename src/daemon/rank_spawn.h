/* The step from prepared ranks to processes. It waits for their execs, so it belongs on a worker.
 */
#pragma once

#include "base/spawn.h"
#include "rank/affinity.h"

struct starting_rank {
    struct spawn how;
    struct affinity *affinity; /* NULL unless it is bound, since it is large */
    struct buf env;            /* kept between batches, or each would map its memory anew */
    struct buf argv;           /* empty unless they are its own */
    pid_t pid;                 /* -1 if it could not be started, for ERROR */
    int error, memory_error;
};

/* COUNT is at most SPAWN_BATCH_MAX. */
void ranks_spawn(struct starting_rank *ranks, size_t count, bool one_by_one);
