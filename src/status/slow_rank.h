/* The launcher's side of --profile. In a job that synchronises, the slow rank is the one that waits
 * least: the others spend their spare time waiting for it inside MPI or a collective. */
#pragma once

#include "status/collect.h"

/* A line that names the slow rank or says that the job is balanced, and a table of functions. */
void slow_rank_text(const struct survey *s, struct buf *out);
void slow_rank_json(const struct survey *s, struct buf *out); /* the field "profile" */
/* The fields "samples", "waiting_samples" and "functions" of one rank. */
void slow_rank_json_of_rank(const struct rank_status *rank, struct buf *out);
