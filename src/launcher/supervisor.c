#include "launcher/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/worker.h"
#include "console/report.h"
#include "job/summary.h"

enum {
    READER_PATIENCE_MS = 2000, /* how long a stopped job waits for a slow reader */
    IMPATIENCE_MS = 500,
    VIEWER_PATIENCE_MS = 3000, /* how long a job that is over waits for a stopped viewer */
};

struct report_file {
    const char *path;
    struct buf text;
    bool busy, written;
    int stream; /* stdout or stderr, if PATH names one of them; otherwise -1 */
    struct error error;
};

static void log_through_output(void *ctx, enum log_level level, const char *text)
{
    output_log(ctx, level, NULL, text);
}

/* The user has asked muster to end, so output that a stalled reader is not taking is dropped. */
static void lose_patience(void *ctx)
{
    struct supervisor *s = ctx;

    s->impatient = true;
    output_abandon_if_stuck(&s->output);
    if (s->ops->lose_patience)
        s->ops->lose_patience(s->ctx);
    timer_start(&s->impatience, s->loop, IMPATIENCE_MS, lose_patience, s);
}

static void stop(struct supervisor *s, enum cause cause, const struct error *why)
{
    s->stopped = true;
    s->ops->stop(s->ctx, cause, why);
}

static void interrupt(struct supervisor *s, int number)
{
    bool ending = s->interrupted || (s->job && job_stage(s->job) == JOB_END);
    /* A second SIGTERM keeps the grace, since `timeout` and batch systems repeat theirs. */
    bool insists = number == SIGQUIT || (number == SIGINT && ending);
    struct error why;

    fail(&why, "interrupted by %s", signal_name(number));
    why.status = (uint8_t)(STATUS_SIGNAL + number);
    stop(s, CAUSE_INTERRUPT, &why);
    s->interrupted = true;
    if (insists) {
        s->ops->kill(s->ctx);
        timer_start(&s->impatience, s->loop, IMPATIENCE_MS, lose_patience, s);
    }
}

static void signalled(void *ctx, int number)
{
    struct supervisor *s = ctx;

    if (slurm_signals_hold(&s->slurm, number))
        return;
    if (signal_asks_to_end(number)) {
        interrupt(s, number);
    } else if (number != SIGTSTP) {
        s->ops->signal(s->ctx, number);
    } else {
        s->ops->suspend(s->ctx, true);
        kill(getpid(), SIGSTOP);
        s->ops->suspend(s->ctx, false);
    }
}

static void check_output(struct supervisor *s)
{
    struct error why;
    int error = output_failure(&s->output, &why);

    s->stopped |= s->job && job_is_stopped(s->job);
    if (error == EPIPE)
        why =
            (struct error){.status = STATUS_SIGNAL + SIGPIPE}; /* `| head` ends the job silently */
    if (error && !s->stopped)
        stop(s, CAUSE_OUTPUT, &why);
    if (s->stopped && !timer_running(&s->impatience))
        timer_start(&s->impatience, s->loop, READER_PATIENCE_MS + IMPATIENCE_MS, lose_patience, s);
}

/* Does all that is due before the loop waits. Returns false once the work is over. */
static bool advance(struct supervisor *s)
{
    check_output(s);
    /* Flush before advancing: that empties the backlog, so the hosts are allowed to send more. */
    output_flush(&s->output);

    bool running = slurm_nodes_review(&s->slurm_nodes, s->job) || s->ops->advance(s->ctx);
    output_flush(&s->output);
    viewers_flush(&s->reception.viewers);
    return running;
}

/* Ranks that Slurm's SIGTERM has reached may all exit with 0 while the launcher still holds that
 * signal. Such a job was cut short, so the run lasts until the signal has stopped it. */
void supervisor_run(struct supervisor *s)
{
    while (advance(s) || !output_is_idle(&s->output) || s->slurm.term == TERM_HELD)
        loop_turn(s->loop);
}

static void write_report_file(void *ctx)
{
    struct report_file *file = ctx;

    file->stream = report_stream(file->path);
    file->written =
        file->stream >= 0 || report_save(file->path, buf_span(&file->text), &file->error);
}

static void report_file_written(void *ctx)
{
    ((struct report_file *)ctx)->busy = false;
}

static bool deliver_report(struct supervisor *s, const struct error *verdict, struct error *err)
{
    static struct report_file file; /* the worker may outlast this call */

    file.path = job_report_path(s->job);
    job_format_report(s->job, verdict, &file.text);
    file.busy = true;
    s->impatient = false;
    timer_stop(&s->impatience);
    worker_run(s->loop, write_report_file, report_file_written, &file);
    while (file.busy && !s->impatient) {
        check_output(s);
        output_flush(&s->output);
        loop_turn(s->loop);
    }
    if (file.busy)
        return fail(err, "gave up writing the report %s", file.path);
    if (file.stream >= 0)
        (file.stream == STDOUT_FILENO ? output_print : output_say)(&s->output,
                                                                   buf_span(&file.text));
    *err = file.error;
    return file.written;
}

void supervisor_init(struct supervisor *s, struct loop *loop, const struct supervisor_ops *ops,
                     void *ctx)
{
    *s = (struct supervisor){.loop = loop, .ops = ops, .ctx = ctx};
    output_init(&s->output, loop);
    reception_init(&s->reception, loop, &s->output);
    log_to(log_through_output, &s->output);
    loop_on_signal(loop, signalled, s);
}

static void warn_for_slurm(void *ctx, int number)
{
    const struct supervisor *s = ctx;

    s->ops->warn(s->ctx, number);
}

static void signal_for_slurm(void *ctx, int number)
{
    const struct supervisor *s = ctx;

    s->ops->signal(s->ctx, number);
}

static void stop_for_slurm(void *ctx, const struct error *why)
{
    struct supervisor *s = ctx;

    stop(s, CAUSE_INTERRUPT, why);
    s->interrupted = true;
}

void supervisor_follow_slurm(struct supervisor *s, const struct plan *plan,
                             struct host_access *access)
{
    static const struct slurm_signal_ops ops = {
        .warn = warn_for_slurm, .pass_on = signal_for_slurm, .stop = stop_for_slurm};

    if (plan->tree.agent_kind != AGENT_SLURM || access->source != &source_login)
        return;
    s->slurm =
        (struct slurm_signals){.loop = s->loop, .options = plan->options, .ops = &ops, .ctx = s};
    if (!plan->tree.resilient) /* other jobs' steps outlive a node */
        s->slurm_nodes.loop = s->loop;
    access->step_signalled = slurm_signals_take_report;
    access->step_ctx = &s->slurm;
}

void supervisor_watch(struct supervisor *s, struct job *job)
{
    if (!s->job) {
        status_server_start(&s->status, s->loop, status_answer_by_survey, job_surveys(job));
        reception_open(&s->reception, &s->status);
    }
    s->job = job;
}

void supervisor_see_viewers_off(struct supervisor *s, uint8_t status)
{
    struct viewers *viewers = &s->reception.viewers;
    struct timer patience = {0};

    viewers_end(viewers, status);
    timer_start(&patience, s->loop, VIEWER_PATIENCE_MS, NULL, NULL);
    while (viewers->all.count && timer_running(&patience)) {
        advance(s);
        loop_turn(s->loop);
    }
    timer_stop(&patience);
    viewers_fini(viewers);
}

struct error supervisor_conclude(struct supervisor *s)
{
    struct error verdict = job_verdict(s->job), err;

    job_print_usage(s->job);
    if (!verdict.status && job_solo_warning(s->job))
        output_error(&s->output, job_solo_warning(s->job));
    output_error(&s->output, &verdict);
    if (job_report_path(s->job) && !deliver_report(s, &verdict, &err)) {
        output_error(&s->output, &err);
        verdict = verdict.status ? verdict : err;
    }
    supervisor_see_viewers_off(s, verdict.status);
    return verdict;
}

void supervisor_finish(struct supervisor *s)
{
    supervisor_run(s);
    log_to(NULL, NULL);
}
