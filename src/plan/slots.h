/* Decides how many ranks each host takes, and in what order the hosts are filled. This is where the
 * launchers that muster imitates (its dialects) differ most. */
#pragma once

#include "placement/mapper.h"
#include "plan/plan.h"

/* One pass over the hosts in the order in which the user wrote them, for mapper_follow. */
struct host_order {
    struct mention *v;
    size_t count; /* 0 to use each of the plan's hosts once, in the plan's order */
};

/* Sets the slot counts that depend on the hosts' cores or on the dialect, and fills in ORDER. The
 * caller frees order->v. */
void slots_settle(struct plan *plan, const struct host_info *info, struct host_order *order);
/* With --map-by ...:PE=N, a host is full once its CPUs are given out, even if it has slots left.
 * Lowers each host's slots to what its CPUs hold, provided that all RANKS then still fit. */
void slots_fit_cpus(struct plan *plan, const struct host_info *info, uint32_t ranks);

/* Prints a notice if the command line is clearly written for Hydra, and Hydra would have placed W's
 * ranks differently. COUNTED says that the command line gave the number of ranks. */
void slots_compare_with_hydra(const struct plan *plan, const struct world *w, bool counted);
