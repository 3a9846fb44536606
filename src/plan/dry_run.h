/* The plan, for --dry-run and --display-map. */
#pragma once

#include "plan/plan.h"

void plan_describe(const struct plan *plan, const struct world *world, bool json, struct buf *out);
/* The same with no host asked: each is taken to be like this one, and is drawn. */
bool plan_dry_run(struct plan *plan, struct buf *out, struct error *err);
