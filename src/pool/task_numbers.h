/* A task's number is its $MUSTER_TASK, and names its directory under --output-dir. It is the number
 * of its line, unless an edit has moved away a task that succeeded under that number. That task
 * keeps its results, and the newcomer's number is a million higher. So every later --resume gives
 * the newcomer the same number, and it finds its own checkpoint. It makes no system call. */
#pragma once

#include "base/table.h"
#include "pool/task_log.h"

struct task_numbers {
    uint32_t *taken; /* sorted: the numbers of the logged successes */
    size_t count;
    struct table given; /* numbers that this run has used in place of a line's own */
};

/* If FILE_IS_KNOWN, each of its lines has been noted in S, and a success whose text is gone keeps
 * no number. So a line that was corrected in place runs again under its own. */
void task_numbers_init(struct task_numbers *n, const struct successes *s, bool file_is_known);
void task_numbers_fini(struct task_numbers *n);
/* For a task that is about to run. Lines come in order. */
uint32_t task_numbers_give(struct task_numbers *n, uint32_t line);
