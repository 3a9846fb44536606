/* Placing ranks on some of a plan's hosts, as if they were all that it had. */
#pragma once

#include "job/context.h"

/* On the job's active hosts. */
struct world *subset_place_first(struct job_context *job, struct error *err);
/* On those that are left, then on the spares. Takes APPS. */
struct world *subset_place_spawned(struct job_context *job, const struct rank_table *ranks,
                                   const struct world *parent, struct apps *apps,
                                   struct error *err);
