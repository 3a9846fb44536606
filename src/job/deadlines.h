/* A job's clocks: --timeout, --idle-timeout and --warn-signal. */
#pragma once

#include "base/loop.h"
#include "blame/cause.h"
#include "cli/settings.h"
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
    struct timer timeout, idle, warning;
    bool warns_of_allocation; /* the warning is about the batch job's end, and not --timeout */
    bool has_warned;
    bool timeout_is_due, idle_is_due; /* but for deadlines_confirm */
    uint64_t owed_ms;                 /* to --timeout, for stops of the relay */
};

void deadlines_start(struct deadlines *d, struct loop *loop, const struct options *o,
                     const struct deadline_ops *ops, void *ctx);
void deadlines_stop(struct deadlines *d);

/* The answer to ASK_RELAY: it has been stopped for that long since its last answer. */
void deadlines_confirm(struct deadlines *d, uint64_t stopped_ms);

/* The ranks have just started, or shown a sign of life. */
void deadlines_note_life(struct deadlines *d);
void deadlines_note_no_ranks(struct deadlines *d);
