/* Starting a world's ranks on this host: each one's program, CPUs and descriptors. The search for a
 * program and the wait for its exec can take any time, so they happen on a worker. */
#pragma once

#include "daemon/state.h"

/* The launcher is told when all have started, or why one cannot. None starts once the world ends.
 */
void rank_start_all(struct host_world *w);
bool rank_start_is_spawning(const struct host_world *w); /* so more children may come */
/* Stops waiting for a worker that is stuck. */
void rank_start_abandon(struct host_world *w);
/* PMIx's locality string, and the list of CPUs, of a rank that is bound. False if it is not. */
bool rank_start_locality(const struct host_world *w, uint32_t local_rank, struct buf *locality,
                         struct buf *cpus);
