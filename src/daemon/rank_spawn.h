/* Turns prepared ranks into processes. This waits for each exec, so it belongs on a worker. */
#pragma once

#include "base/spawn.h"
#include "rank/affinity.h"

struct starting_rank {
    struct spawn how;
    struct affinity *affinity; /* large, so NULL unless the rank is bound */
    struct buf env;            /* kept between batches, to reuse its memory */
    struct buf argv;           /* empty unless the arguments differ from rank to rank */
    pid_t pid;                 /* -1 if the rank could not be started */
    int error, memory_error;   /* the errno of a failed start, and of a refused memory policy */
};

/* COUNT is at most SPAWN_BATCH_MAX. */
void ranks_spawn(struct starting_rank *ranks, size_t count, bool one_by_one);
