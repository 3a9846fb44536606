/* One line of --tasks, as a job inside the pool's own process. */
#pragma once

#include "pool/pool.h"
#include "pool/pooled_job.h"
#include "pool/task_file.h"
#include "pool/task_log.h"
#include "pool/task_options.h"

/* What all the tasks of a pool share. */
struct task_group {
    struct list due;             /* the tasks that need task_advance now */
    struct list shipping;        /* the tasks that need it at every turn of the loop */
    const struct task *speaking; /* NULL, or the task that notices are about just now */
};

struct task {
    struct list_link link; /* in the owner's list of all tasks */
    struct pool *pool;
    struct task_group *group;
    struct list *due_in; /* NULL, or one of the group's lists */
    struct list_link due_link;
    bool used_stdout, used_stderr;

    struct task_options *shared;
    struct options options; /* this and PLAN borrow from SHARED, except the command and the files */
    struct plan plan;
    char *label;
    struct lease *lease;
    struct pooled_job pooled;
    struct task_record record;
};

/* Queues the task. SHARED is borrowed, and COMMAND is the end of LINE. For NUMBER, see
 * pool/task_numbers.h. */
struct task *task_new(struct pool *pool, struct task_options *shared, struct task_line line,
                      uint32_t number, struct span command, struct task_group *group);
void task_free(struct task *t);

void task_wake(struct task *t);    /* adds the task to those that are due */
bool task_advance(struct task *t); /* false once it is over */
void task_format_record(struct task *t, struct buf *out);
