/* Decides how many OpenMP threads a rank should start. By default, each rank starts one thread for
 * every CPU that it may run on, however many other ranks run there. */
#pragma once

#include "rank/affinity.h"

/* Counts the cores among CPUS, or the hardware threads if the binding counts those. */
uint32_t threads_capacity(const char *root, const struct cpus *cpus, const struct binding *b);

/* Sets *SHARE to the cores that the bound ranks use, divided by the number of ranks; or to 0 if no
 * two ranks have a CPU in common. Returns false if some rank is not bound. PINS is NULL, or has
 * each local rank's cores from the rank file. */
bool threads_of_bound_ranks(const char *root, const struct host_affinity *s,
                            const char *const *pins, uint32_t *share);
