/* The state of a sweep, which pool/tasks.c drives, and what the user is told of it. */
#pragma once

#include "pool/task.h"
#include "pool/task_results.h"
#include "pool/task_source.h"
#include "pool/workload.h"

struct tasks {
    struct workload workload;
    const struct options *options;
    struct pool *pool;
    struct task_options_cache cache;
    struct task_source source;
    int log_fd;
    struct task_results results;
    struct buf record;

    struct list all;
    struct task_group group;
    struct timer read_on, warning;
    bool spent, has_renumbered;

    struct list put_off; /* parked tasks that had yet to start when --max-failures was reached */

    uint64_t began_ms, failed_runs;
    struct error stopped; /* why no more tasks start; its status is 0 otherwise */
};

/* Includes the tasks that a host is suspected of having failed, until they are run again. */
uint64_t sweep_failures(const struct tasks *all);
bool sweep_has_too_many_failures(const struct tasks *all); /* for --max-failures */

/* These two are operations of the workload. */
struct error sweep_verdict(struct workload *w);
void sweep_describe(struct workload *w, struct buf *out);
