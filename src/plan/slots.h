/* How many ranks each host takes, and in what order: where the dialects differ most. */
#pragma once

#include "placement/mapper.h"
#include "plan/plan.h"

/* A round of the hosts as they were written, for mapper_follow. */
struct host_order {
    struct mention *v;
    size_t count; /* 0 where each host simply comes once */
};

/* Settles the slots that depend on the hosts' cores or on the dialect. The caller frees ORDER's. */
void slots_settle(struct plan *plan, const struct host_info *info, struct host_order *order);
/* With PE=N a host is full once its CPUs are given out, whatever its slots. Lowers the slots to
 * that, if all RANKS then still fit. */
void slots_fit_cpus(struct plan *plan, const struct host_info *info, uint32_t ranks);

/* Says so if the line is plainly Hydra's, and Hydra would not have placed W's ranks so. COUNTED
 * says that the line gave the number of ranks. */
void slots_compare_with_hydra(const struct plan *plan, const struct world *w, bool counted);
