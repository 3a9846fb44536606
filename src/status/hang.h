/* Explains a hang from the stacks of a survey: which ranks are the odd ones, and where the rest
 * wait. */
#pragma once

#include "status/collect.h"

/* An mpi4py rank that raises an exception calls MPI_Finalize as it exits, and waits there for ever.
 */
bool rank_has_raised(const struct rank_status *rank);
#define AFTER_EXCEPTION "in MPI_Finalize after an exception (%.*s)"

/* "rank 5 on n2 is at data.py:88, and the other 7 wait in all_reduce at train.py:57". Adds nothing
 * and returns false if no rank has a stack or is blocked in the kernel. */
bool hang_explain(const struct survey *s, struct buf *out);

/* Each stack once, with the ranks that have it, the rarest first. */
void hang_stacks_text(const struct survey *s, struct buf *out);
/* The same as a JSON array, with every frame. KEY is as in base/json.h. */
void hang_stacks_json(const struct survey *s, const char *key, struct buf *out);
