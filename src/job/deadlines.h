/* A job's clocks: --timeout, --idle-timeout, --startup-timeout and --warn-signal. */
#pragma once

#include "base/loop.h"
#include "blame/cause.h"
#include "cli/settings.h"
#include "job/watchdog.h"
#include "placement/slurm_job.h"

struct deadline_ops {
    void (*expired)(void *ctx, enum cause cause, const struct error *why);
    void (*warn)(void *ctx, int signal);
    /* Asked before a limit expires. True if the job's news comes through another process, which may
     * be stopped: the limit then waits for deadlines_confirm. May be NULL. */
    bool (*ask_relay)(void *ctx);
};

struct deadlines {
    struct loop *loop;
    const struct options *options;
    const struct deadline_ops *ops;
    void *ctx;
    struct timer timeout, warning;
    struct watchdog watchdog;
    bool warns_of_allocation; /* the warning is about the batch job's end, and not --timeout */
    bool has_warned;
    bool timeout_is_due, idle_is_due; /* each has expired, and awaits deadlines_confirm */
    uint64_t owed_ms; /* added to --timeout, for the time that the relay was stopped */
};

void deadlines_start(struct deadlines *d, struct loop *loop, const struct options *o,
                     const struct deadline_ops *ops, void *ctx);
void deadlines_stop(struct deadlines *d);

/* The answer to ASK_RELAY: it has been stopped for that long since its last answer. */
void deadlines_confirm(struct deadlines *d, uint64_t stopped_ms);

void deadlines_note_ranks_started(struct deadlines *d);
/* Takes MSG_PROGRESS about a world of RANKS. */
void deadlines_take_progress(struct deadlines *d, const struct rank_table *ranks,
                             const struct message *m);
void deadlines_note_no_ranks(struct deadlines *d);
