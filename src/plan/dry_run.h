/* Describes a plan to the user, as text or JSON, for --dry-run and --display-map. */
#pragma once

#include "plan/plan.h"

/* Appends a description of WORLD, which is already placed: its hosts, ranks and programs, and the
 * settings that differ from the defaults. */
void plan_describe(const struct plan *plan, const struct world *world, bool json, struct buf *out);
/* Places the ranks without contacting any host, and appends the description and a drawing of the
 * bindings to OUT. Every host is assumed to be like the launcher's, or like the one that --topology
 * names. APPENDIX ends the description: it is text, or with --json members of the object. */
bool plan_dry_run(struct plan *plan, struct span appendix, struct buf *out, struct error *err);
