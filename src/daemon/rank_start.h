/* Starting a world's ranks on this host: each one's program, CPUs and descriptors. The search for a
 * program and the wait for its exec can take any time, so the loop blocks on neither. */
#pragma once

#include "daemon/state.h"

/* Tells the launcher when all ranks have started, or why one cannot. Each step has --launch-timeout
 * to finish. No rank starts once the world has begun to end. */
void rank_start_all(struct host_world *w);
/* Whether a batch of ranks is still starting, so that more children may yet appear. */
bool rank_start_is_spawning(const struct host_world *w);
/* Frees what the start has kept. A step that is stuck frees it instead, if it ever ends. */
void rank_start_abandon(struct host_world *w);
/* Adds a bound rank's PMIx locality string and its list of CPUs. False if the rank is unbound. */
bool rank_start_locality(const struct host_world *w, uint32_t local_rank, struct buf *locality,
                         struct buf *cpus);
