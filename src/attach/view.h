/* The commands --attach and --cancel. Each returns its exit status. */
#pragma once

#include "attach/visitor.h"

/* Shows the job's output until the job ends. SHOWN_RANKS is NULL for all. Stdin goes to TYPED_RANK,
 * unless that is NO_RANK. */
int view_job(struct visitor *v, const char *shown_ranks, uint32_t typed_rank);
/* Interrupts the job, as Ctrl-C at its launcher would, and waits for its end. */
int cancel_job(struct visitor *v);
