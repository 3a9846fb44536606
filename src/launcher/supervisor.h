/* Runs the launcher's event loop, and looks after its signals, its output, its report and its
 * verdict. The work in that loop is a plain launch, --doctor, a submission to a pool, or a pool. */
#pragma once

#include "attach/reception.h"
#include "hosts/source.h"
#include "job/job.h"
#include "launcher/slurm_nodes.h"
#include "launcher/slurm_signals.h"
#include "status/server.h"

struct supervisor_ops {
    bool (*advance)(void *ctx); /* before each wait; false once the work is over */
    void (*stop)(void *ctx, enum cause cause, const struct error *why);
    void (*kill)(void *ctx); /* after STOP: end the ranks with no grace period */
    void (*signal)(void *ctx, int number);
    void (*warn)(void *ctx, int number); /* for supervisor_follow_slurm: see slurm_signal_ops */
    void (*suspend)(void *ctx, bool suspended);
    void (*lose_patience)(void *ctx); /* stop waiting for slow readers of output; may be NULL */
};

/* Must last as long as the process, since worker threads may still refer to it. */
struct supervisor {
    struct loop *loop;
    const struct supervisor_ops *ops;
    void *ctx;
    struct job *job; /* NULL unless the work is one job, which has begun */
    struct output output;
    struct input input;
    struct status_server status;
    struct reception reception;
    struct slurm_signals slurm;
    struct slurm_nodes slurm_nodes;
    struct timer impatience;
    bool stopped, interrupted, impatient;
};

void supervisor_init(struct supervisor *s, struct loop *loop, const struct supervisor_ops *ops,
                     void *ctx);
/* If PLAN's daemons run in Slurm steps, has ACCESS report the signals that Slurm sends them. */
void supervisor_follow_slurm(struct supervisor *s, const struct plan *plan,
                             struct host_access *access);
void supervisor_watch(struct supervisor *s, struct job *job); /* and serves its --status */
void supervisor_run(struct supervisor *s); /* until the work is over and its output delivered */
/* Says how the watched job ended, writes its report, and returns the verdict. */
struct error supervisor_conclude(struct supervisor *s);
/* Gives the viewers the exit STATUS, and a moment to take it. supervisor_conclude does this too. */
void supervisor_see_viewers_off(struct supervisor *s, uint8_t status);
void supervisor_finish(struct supervisor *s); /* writes out what was printed after supervisor_run */
