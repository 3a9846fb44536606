/* Makes a world from a plan: decides how many ranks each program has, and which host runs each
 * rank. */
#pragma once

#include "plan/plan.h"

/* Places the programs of the command line. INFO has an entry for each of the plan's hosts. Hosts
 * with no slot count get theirs now, from their cores. Any --helper programs go in the result's
 * HELPERS. Returns NULL on failure. */
struct world *place_first_world(struct plan *plan, const struct host_info *info, struct error *err);
/* Places the programs of an MPI_Comm_spawn, and takes ownership of APPS. BUSY has the number of
 * live ranks on each host. Returns NULL on failure. */
struct world *place_spawned_world(const struct plan *plan, const struct host_info *info,
                                  const uint32_t *busy, const struct world *first, uint32_t index,
                                  struct apps *apps, struct error *err);
