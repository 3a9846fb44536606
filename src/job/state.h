/* The inside of a job, for the files of this folder only. Owners use job/job.h. */
#pragma once

#include "job/attempt.h"
#include "job/deadlines.h"
#include "job/shipping.h"
#include "job/types.h"
#include "status/collect.h"

struct job {
    struct job_context context;
    const struct job_ops *ops;
    struct input *input; /* NULL if the job reads no stdin */
    const char *name;    /* see struct job_setup */

    const struct plan *request; /* the owner's plan, which the job never changes */
    struct plan plan; /* a shallow copy that fits the last grant; it owns only its hosts */

    enum job_stage stage;
    enum job_ending ending;
    uint32_t stage_changes;
    uint64_t created_us;
    uint64_t entered_us[JOB_PAUSE + 1]; /* in this attempt; 0 for a stage that was skipped */
    struct attempt attempt;
    struct shipping shipping;
    struct awaited awaited; /* the hosts that have yet to answer the end of the whole job */
    struct deadlines deadlines;
    uint32_t signals_sent;

    struct surveys surveys;
    unsigned diagnoses; /* that are under way; the attempt is not ended until they are done */
    struct report report;
    struct history history;
    char *verdict;        /* on the last attempt that is over, or NULL */
    uint32_t blamed_host; /* for that attempt's failure, or NO_HOST */

    struct timer pause;      /* before a restart */
    uint32_t next_restart;   /* the number of the attempt that follows the pause */
    uint32_t quick_failures; /* see restart_pause_ms */

    struct error *stopped; /* NULL, or why the user or the clock has ruled out a restart */
    enum cause stop_cause;
};
