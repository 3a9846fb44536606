/* A job's clocks: --timeout, --idle-timeout and --warn-signal. */
#pragma once

#include "base/loop.h"
#include "cli/settings.h"
#include "job/outcome.h"

struct deadline_ops {
    void (*expired)(void *ctx, enum cause cause, const struct error *why);
    void (*warn)(void *ctx, int signal);
};

struct deadlines {
    struct loop *loop;
    const struct options *options;
    const struct deadline_ops *ops;
    void *ctx;
    struct timer timeout, idle, warning;
};

void deadlines_start(struct deadlines *d, struct loop *loop, const struct options *o,
                     const struct deadline_ops *ops, void *ctx);
void deadlines_stop(struct deadlines *d);

/* The ranks have just started, or shown a sign of life. */
void deadlines_note_life(struct deadlines *d);
void deadlines_note_no_ranks(struct deadlines *d);
