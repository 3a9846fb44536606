/* The count of a sweep's tasks, and their records on the way to --task-log. A success is neither
 * counted nor logged until its output has been written, so --resume skips no task whose output was
 * lost. */
#pragma once

#include "console/output.h"
#include "pool/health.h"

enum { FAILURES_NAMED = 5 };

/* The owner sets OUTPUT and LOG, and zeroes the rest. */
struct task_results {
    const struct output *output;
    struct writer *log; /* NULL without --task-log */

    uint64_t succeeded;
    uint64_t lost;      /* tasks that succeeded, but whose output could not be written */
    struct buf waiting; /* successes, oldest first: each a struct output_mark and a record */

    uint64_t failed; /* tasks that have failed, and will not run again */
    struct parked_task *first_failures[FAILURES_NAMED]; /* in order; the rest are NULL */
};

void task_results_add_success(struct task_results *r, struct output_mark mark, struct span record);
/* A failure is logged at once, and is counted once it is known that the task will not run again. */
void task_results_log_failure(struct task_results *r, struct span record);
void task_results_count_failure_take(struct task_results *r, struct parked_task *failure);
void task_results_flush(struct task_results *r); /* call before each wait */

bool task_results_are_congested(const struct task_results *r); /* no more tasks should start */
bool task_results_are_settled(const struct task_results *r);   /* nothing is left to write */
void task_results_abandon_if_stuck(struct task_results *r);
