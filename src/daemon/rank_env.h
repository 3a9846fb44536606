/* The variables that all of a world's ranks on this host share: how to reach the daemon and each
 * other, and muster's guesses for their libraries. */
#pragma once

#include "daemon/state.h"
#include "rank/affinity.h"
#include "rank/program.h"

/* Adds those variables to P. CROWDED says that the host has more ranks than CPUs. */
void rank_env_add_world(const struct host_world *w, bool crowded, struct program *p);
/* Returns the guess for OMP_NUM_THREADS, or 0 for none. Call it before any rank of W runs. PINS is
 * NULL, or has the CPU list that each local rank is pinned to. ALLOWED is the daemon's CPUs. */
uint32_t rank_env_threads(const struct host_world *w, const struct host_affinity *affinity,
                          const char *const *pins, const struct cpus *allowed);
