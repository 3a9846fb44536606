/* The plan, for --dry-run and --display-map. */
#pragma once

#include "plan/plan.h"

void plan_describe(const struct plan *plan, const struct world *world, bool json, struct buf *out);
/* The same with no host asked: each is taken to have as many cores as this one. */
bool plan_dry_run(struct plan *plan, struct buf *out, struct error *err);
