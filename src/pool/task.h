/* One line of --tasks, as a job inside the pool's own process. */
#pragma once

#include "pool/pool.h"
#include "pool/pooled_job.h"
#include "pool/submitters.h"
#include "pool/task_file.h"
#include "pool/task_log.h"
#include "pool/task_options.h"

/* What all the tasks of a pool share. */
struct task_group {
    struct list due; /* the tasks that need task_advance now */
    /* These need it too, and go first: a task that starts right after another has ended reuses
     * memory that is still in the CPU's cache. */
    struct list granted;
    struct list shipping;         /* the tasks that need it at every turn of the loop */
    const struct task *speaking;  /* NULL, or the task that notices are about just now */
    struct submitters submitters; /* of the launches inside tasks */
};

struct task {
    struct list_link link; /* in the owner's list of all tasks */
    struct pool *pool;
    struct task_group *group;
    struct list *due_in; /* NULL, or one of the group's lists */
    struct list_link due_link;
    bool used_stdout, used_stderr;

    struct task_options *shared;
    struct app app;
    struct apps apps; /* just APP */
    /* NULL, or a shallow copy of the shared options, with the task's own output files and tag. */
    struct options *options;
    char *label;
    struct lease *lease;
    struct pooled_job pooled;
    uint32_t line, number;
    char *text, *command; /* its line, and the end of that */
    uint64_t cpu_us, peak_bytes;
    struct buf earlier;    /* the attempts that were restarted, as JSON for the log */
    uint32_t retried_from; /* the host where an earlier run of this line failed, or NO_HOST */
    bool is_probe;         /* of that host; see pool/health.h */
    uint32_t failed_on;    /* the host that is charged with this run's failure, or NO_HOST */

    struct timer cut_off; /* for the ranks of a launch to end, on a host that was cut off */
    /* The time that its launches and restarts wait for slots counts toward no time limit. */
    bool is_waiting, limit_is_due;
    uint64_t waited_ms, waiting_since_ms;

    char variable[sizeof "MUSTER_TASK=4294967295"];
    char *words[]; /* for APP's lists; LABEL and TEXT follow */
};

/* For NUMBER, see pool/task_numbers.h. FAILURE may be NULL. The caller frees the result. */
struct parked_task *task_park(struct task_line line, uint32_t number, const struct error *failure);

/* Queues the task. SHARED is borrowed, and COMMAND is the end of the line's text. */
struct task *task_new(struct pool *pool, struct task_options *shared,
                      const struct parked_task *line, struct span command,
                      struct task_group *group);
void task_free(struct task *t);

void task_wake(struct task *t);    /* adds the task to those that are due */
bool task_advance(struct task *t); /* false once it is over */
void task_format_record(const struct task *t, const struct error *verdict, struct buf *out);
