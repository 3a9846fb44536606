/* Makes worlds: settles how many ranks each program has, and where they go. */
#pragma once

#include "plan/plan.h"

/* INFO has an entry for each host. It also settles the slots that were to be one a core. */
struct world *place_first_world(struct plan *plan, const struct host_info *info, struct error *err);
/* Takes APPS. BUSY counts each host's live ranks. */
struct world *place_spawned_world(const struct plan *plan, const struct host_info *info,
                                  const uint32_t *busy, const struct world *first, uint32_t index,
                                  struct apps *apps, struct error *err);
