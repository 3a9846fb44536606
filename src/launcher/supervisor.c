#include "launcher/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "status/print.h"
#include "status/server.h"

enum {
    SETTLE_MS = 250,  /* for a dead daemon's guard to sweep */
    STRAYS_MS = 2000, /* what a daemon allows them after the grace */
    IMPATIENCE_MS = 500,
};

struct leader {
    struct job *job;
    struct run *run;
    struct status_desk desk;
    struct timer timeout, impatience, pause;
    bool stopped; /* by the user or the clock, so there is no restart */
    struct error why_stopped;
    enum cause stop_cause;
    bool interrupted;
};

static void log_through_output(void *ctx, enum log_level level, const char *text)
{
    output_log(ctx, level, NULL, text);
}

/* The user wants out, and a reader that has paused must not keep them. */
static void lose_patience(void *ctx)
{
    struct leader *l = ctx;

    output_abandon_if_stuck(&l->job->output);
    timer_start(&l->impatience, l->job->loop, IMPATIENCE_MS, lose_patience, l);
}

static void stop(struct leader *l, enum cause cause, const struct error *why, uint64_t patience_ms)
{
    if (!l->stopped) {
        l->why_stopped = *why;
        l->stop_cause = cause;
    }
    l->stopped = true;
    run_fail(l->run, cause, why);
    if (!timer_running(&l->impatience) || patience_ms == 0)
        timer_start(&l->impatience, l->job->loop, patience_ms + IMPATIENCE_MS, lose_patience, l);
}

static void diagnosed(void *ctx, const struct survey *survey)
{
    struct buf line = {0};

    diagnosis_line(survey, &line);
    notice("%s", buf_string(&line));
    survey->run->end_held--;
    buf_fini(&line);
}

static void out_of_time(void *ctx)
{
    struct leader *l = ctx;
    struct error why;

    fail(&why, "the job reached its --timeout of %g s", l->job->options->timeout_ms / 1000.0);
    why.status = STATUS_TIMEOUT;
    if (l->run->stage < RUN_END) {
        l->run->end_held++;
        survey_start(l->run, false, diagnosed, l);
    }
    stop(l, CAUSE_TIMEOUT, &why, STRAYS_MS);
}

static void suspend(struct leader *l)
{
    run_signal(l->run, SIGSTOP);
    kill(getpid(), SIGSTOP);
    run_signal(l->run, SIGCONT);
}

static void signalled(void *ctx, int number)
{
    struct leader *l = ctx;
    struct error why;

    if (number == SIGUSR1 || number == SIGUSR2) {
        run_signal(l->run, number);
        return;
    }
    if (number == SIGTSTP) {
        suspend(l);
        return;
    }
    /* Only a key that is pressed again is meant: `timeout` and batch systems repeat their SIGTERM.
     */
    bool insists =
        number == SIGQUIT || (number == SIGINT && (l->interrupted || l->run->stage == RUN_END));
    fail(&why, "interrupted by %s", signal_name(number));
    why.status = (uint8_t)(STATUS_SIGNAL + number);
    stop(l, CAUSE_INTERRUPT, &why, insists ? 0 : STRAYS_MS);
    l->interrupted = true;
    if (insists)
        run_kill(l->run);
}

static void check_output(struct leader *l)
{
    struct error why;
    int error = output_failure(&l->job->output, &why);

    if (error == EPIPE)
        why = (struct error){.status = STATUS_SIGNAL + SIGPIPE}; /* `| head` wants no remark */
    if (error && !l->stopped)
        stop(l, CAUSE_OUTPUT, &why, STRAYS_MS);
}

static void turn_until(struct leader *l, bool (*reached)(const struct leader *l))
{
    for (;;) {
        check_output(l);
        /* The output first: what it takes makes room, for which the tree then gives credit. */
        output_flush(&l->job->output);
        run_advance(l->run);
        output_flush(&l->job->output);
        if (reached(l))
            return;
        loop_turn(l->job->loop);
    }
}

static bool output_is_delivered(const struct leader *l)
{
    return output_is_idle(&l->job->output);
}

static bool run_is_over(const struct leader *l)
{
    return l->run->stage == RUN_OVER && output_is_delivered(l);
}

static bool pause_is_over(const struct leader *l)
{
    return l->stopped || !timer_running(&l->pause);
}

static bool deserves_restart(const struct leader *l, uint32_t restart)
{
    if (l->stopped || l->job->options->doctor || restart == l->job->options->restarts)
        return false;
    switch (l->run->outcome.cause) {
    case CAUSE_EXIT:
    case CAUSE_SIGNAL:
    case CAUSE_ABORT:
    case CAUSE_DESERTION:
    case CAUSE_HOST_LOST:
        return true;
    case CAUSE_HOST_UNREACHED:
        return restart > 0; /* it worked once, so it is not a mistyped name */
    case CAUSE_NONE:
    case CAUSE_START:
    case CAUSE_OUTPUT:
    case CAUSE_TIMEOUT:
    case CAUSE_INTERRUPT:
        break;
    }
    return false;
}

/* No process of one attempt may meet the next, so hosts that we cannot hear get their full time. */
static void pause_for_lost_hosts(struct leader *l)
{
    const struct outcome *outcome = &l->run->outcome;
    const struct options *o = l->job->options;
    uint64_t ms = outcome->cause == CAUSE_HOST_UNREACHED ? STRAYS_MS
                  : outcome->lost_host                   ? SETTLE_MS
                                                         : 0;

    if (outcome->cut_off) {
        ms = (uint64_t)o->host_ms / 2 + o->grace_ms + STRAYS_MS;
        notice("waiting %g s for the hosts that were cut off to clean up", (double)ms / 1000);
    }
    timer_start(&l->pause, l->job->loop, ms, NULL, NULL);
    turn_until(l, pause_is_over);
}

static void run_attempts(struct leader *l, struct report *report)
{
    for (uint32_t restart = 0;; restart++) {
        l->run = run_new(l->job, restart);
        turn_until(l, run_is_over);
        report_add_attempt(report, l->run);
        if (!deserves_restart(l, restart))
            return;

        struct error verdict = outcome_verdict(&l->run->outcome);
        run_say_goodbye(l->run, &verdict, true);
        notice("%s; restart %u of %u", verdict.cause, restart + 1, l->job->options->restarts);
        pause_for_lost_hosts(l);
        if (l->stopped) {
            l->run->outcome = (struct outcome){.roster = &l->run->roster};
            run_fail(l->run, l->stop_cause, &l->why_stopped);
            return;
        }
        run_free(l->run);
    }
}

int lead_job(struct job *job, struct report *report)
{
    struct leader l = {.job = job};
    struct error warning, err;

    output_init(&job->output, job->loop, job->options);
    log_to(log_through_output, &job->output);
    loop_on_signal(job->loop, signalled, &l);
    status_desk_open(&l.desk, job->loop, &l.run);
    if (job->options->timeout_ms)
        timer_start(&l.timeout, job->loop, job->options->timeout_ms, out_of_time, &l);
    run_attempts(&l, report);
    timer_stop(&l.timeout);

    struct error verdict = outcome_verdict(&l.run->outcome);
    if (outcome_solo_warning(&l.run->outcome, &warning))
        output_error(&job->output, &warning);
    output_error(&job->output, &verdict);
    if (!report_write(report, job->options, &l.run->outcome, &verdict, &err)) {
        output_error(&job->output, &err);
        verdict = verdict.status ? verdict : err;
    }
    run_say_goodbye(l.run, &verdict, false);
    join_server_free(job->lobby, &verdict);
    job->lobby = NULL;
    turn_until(&l, output_is_delivered);
    log_to(NULL, NULL);
    return verdict.status;
}
