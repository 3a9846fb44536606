/* The launcher's view of signals when its daemons run in Slurm steps (daemon/step_signals.h).
 *
 * Slurm may signal the launcher, the steps or both, in no fixed order. So the launcher holds a
 * signal of its own for a moment, and drops it if a step reports the same one. Slurm ends a job
 * with SIGTERM, so on that signal the launcher also asks Slurm what has happened to the job. */
#pragma once

#include "base/loop.h"
#include "cli/settings.h"

struct slurm_signal_ops {
    void (*warn)(void *ctx, int number); /* nothing new may start, but no rank is to be signalled */
    void (*pass_on)(void *ctx, int number);
    void (*stop)(void *ctx, const struct error *why);
};

/* A zeroed one holds no signal. One that is in use must last as long as the process. */
struct slurm_signals {
    struct loop *loop;
    const struct options *options;
    const struct slurm_signal_ops *ops;
    void *ctx;

    uint32_t held; /* bits for the launcher's own signals that wait to be passed on */
    uint64_t reported_until_ms[32]; /* by signal: until when a step's report stands for ours */
    struct timer hold;

    enum { TERM_NONE, TERM_HELD, TERM_OBEYED } term;
    struct error why; /* what that SIGTERM means, as far as it is known */
    struct timer least_wait, longest_wait;
    bool asking;
    int fate; /* an enum slurm_fate, which the worker writes while ASKING */
};

/* Takes a signal that the launcher got. False if the caller should act on it now, as usual. */
bool slurm_signals_hold(struct slurm_signals *s, int number);
/* Takes a daemon's report that Slurm has signalled its step. CTX is the struct slurm_signals. */
void slurm_signals_take_report(void *ctx, int number);
