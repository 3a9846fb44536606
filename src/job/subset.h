/* Placing ranks on some of a plan's hosts, as if they were all that it had. */
#pragma once

#include "job/context.h"

/* Places the first world on the job's active hosts. */
struct world *subset_place_first(struct job_context *job, struct error *err);
/* Places a spawned world on the active hosts that are not lost, and then on the spares. Takes APPS.
 */
struct world *subset_place_spawned(struct job_context *job, const struct rank_table *ranks,
                                   const struct world *parent, struct apps *apps,
                                   struct error *err);
