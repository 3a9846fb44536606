/* How many OpenMP threads a rank should start. Left alone, each rank starts one for every CPU that
 * it may run on, however many other ranks run there. */
#pragma once

#include "rank/affinity.h"

/* Counts the cores among CPUS, or the hardware threads if the binding counts those. */
uint32_t threads_capacity(const char *root, const struct cpus *cpus, const struct binding *b);

/* For a world whose ranks are bound. PINS is NULL, or has each local rank's. Sets SHARE to an equal
 * share of the cores that they use, or to 0 if no two of them have a CPU in common. False if some
 * rank is not bound. */
bool threads_of_bound_ranks(const char *root, const struct host_affinity *s,
                            const char *const *pins, uint32_t *share);
