#include "launcher/slurm_signals.h"

#include <signal.h>
#include <unistd.h>

#include "base/log.h"
#include "base/worker.h"
#include "job/restart.h"
#include "placement/slurm_job.h"

enum {
    SPREAD_MS = 500, /* for one signal of Slurm's to reach every host */
    ANSWER_MS =
        2000, /* for Slurm to say why it sent SIGTERM; the ranks' time to write is running */
};

static void obey_term(void *ctx)
{
    struct slurm_signals *s = ctx;

    if (s->term != TERM_HELD || timer_running(&s->least_wait) ||
        (s->asking && timer_running(&s->longest_wait)))
        return;
    s->term = TERM_OBEYED;
    timer_stop(&s->longest_wait);
    s->ops->stop(s->ctx, &s->why);
}

static void ask_fate(void *ctx)
{
    struct strv env = strv_view(environ);

    ((struct slurm_signals *)ctx)->fate = (int)slurm_job_fate(&env);
}

static void take_fate(void *ctx)
{
    static const char *const texts[] = {
        [SLURM_CANCELLED] = "Slurm cancelled the job",
        [SLURM_OUT_OF_TIME] = "the job ran out of time: Slurm ended it at its time limit",
        [SLURM_PREEMPTED] = "Slurm preempted the job",
        [SLURM_NODE_FAILED] = "Slurm ended the job, since one of its nodes failed",
        [SLURM_ENDED] = "Slurm ended the job",
    };
    struct slurm_signals *s = ctx;

    s->asking = false;
    if (s->fate != SLURM_RUNNING)
        fail(&s->why, "%s", texts[s->fate]);
    if (s->fate == SLURM_NODE_FAILED)
        hint(&s->why, "with `sbatch --no-kill` a job outlives a node");
    s->why.status = STATUS_SIGNAL + SIGTERM;
    obey_term(s);
}

/* The job is stopped only after SPREAD_MS. Where Slurm signals the ranks itself, their daemons know
 * of it by then, and send no second SIGTERM. */
static void hold_term(struct slurm_signals *s, const char *sender)
{
    if (s->term != TERM_NONE)
        return;
    s->term = TERM_HELD;
    fail(&s->why, "interrupted by SIGTERM%s", sender);
    s->why.status = STATUS_SIGNAL + SIGTERM;
    s->asking = true;
    worker_run(s->loop, ask_fate, take_fate, s);
    timer_start(&s->least_wait, s->loop, SPREAD_MS, obey_term, s);
    timer_start(&s->longest_wait, s->loop, ANSWER_MS, obey_term, s);
    s->ops->warn(s->ctx, SIGTERM);
}

static void pass_on_held(void *ctx)
{
    struct slurm_signals *s = ctx;

    for (int number = 1; number < (int)LENGTH(s->reported_until_ms); number++)
        if (s->held >> number & 1)
            s->ops->pass_on(s->ctx, number);
    s->held = 0;
}

bool slurm_signals_hold(struct slurm_signals *s, int number)
{
    if (!s->loop || (number != SIGTERM && !signal_is_for_ranks(number)))
        return false;
    if (number == SIGTERM) {
        hold_term(s, "");
    } else if (loop_now(s->loop) >= s->reported_until_ms[number]) {
        s->held |= UINT32_C(1) << number;
        if (!timer_running(&s->hold))
            timer_start(&s->hold, s->loop, SPREAD_MS, pass_on_held, s);
    }
    return true;
}

void slurm_signals_take_report(void *ctx, int number)
{
    struct slurm_signals *s = ctx;

    if (number == SIGTERM) {
        hold_term(s, " from Slurm");
    } else if (number < (int)LENGTH(s->reported_until_ms)) {
        trace("Slurm has sent %s to a step", signal_name(number));
        s->held &= ~(UINT32_C(1) << number);
        s->reported_until_ms[number] = loop_now(s->loop) + SPREAD_MS;
        if (signal_asks_to_end(number) || signal_is_warning(s->options, number))
            s->ops->warn(s->ctx, number);
    }
}
