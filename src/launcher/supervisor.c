#include "launcher/supervisor.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/worker.h"
#include "launcher/launch.h"
#include "status/server.h"

enum {
    READER_PATIENCE_MS = 2000, /* once the job has been stopped */
    IMPATIENCE_MS = 500,
};

struct supervisor {
    struct loop *loop;
    struct launch launch;
    struct output output;
    struct input input;
    struct status_server status;
    struct timer impatience;
    bool interrupted, impatient;
};

struct report_file {
    const char *path;
    struct buf text;
    bool busy, written;
    struct error error;
};

static void log_through_output(void *ctx, enum log_level level, const char *text)
{
    output_log(ctx, level, NULL, text);
}

/* The user wants out, and a reader that has paused must not keep them. */
static void lose_patience(void *ctx)
{
    struct supervisor *s = ctx;

    s->impatient = true;
    output_abandon_if_stuck(&s->output);
    timer_start(&s->impatience, s->loop, IMPATIENCE_MS, lose_patience, s);
}

static void interrupt(struct supervisor *s, int number)
{
    struct job *job = s->launch.job;
    /* Only a key that is pressed again is meant: `timeout` and batch systems repeat their SIGTERM.
     */
    bool insists =
        number == SIGQUIT || (number == SIGINT && (s->interrupted || job->stage == JOB_END));
    struct error why;

    fail(&why, "interrupted by %s", signal_name(number));
    why.status = (uint8_t)(STATUS_SIGNAL + number);
    job_stop(job, CAUSE_INTERRUPT, &why);
    s->interrupted = true;
    if (insists) {
        launch_kill(&s->launch);
        timer_start(&s->impatience, s->loop, IMPATIENCE_MS, lose_patience, s);
    }
}

static void signalled(void *ctx, int number)
{
    struct supervisor *s = ctx;

    if (signal_asks_to_end(number)) {
        interrupt(s, number);
    } else if (number != SIGTSTP) {
        job_signal(s->launch.job, number);
    } else {
        launch_suspend(&s->launch, true);
        kill(getpid(), SIGSTOP);
        launch_suspend(&s->launch, false);
    }
}

static void check_output(struct supervisor *s)
{
    struct job *job = s->launch.job;
    struct error why;
    int error = output_failure(&s->output, &why);

    if (error == EPIPE)
        why = (struct error){.status = STATUS_SIGNAL + SIGPIPE}; /* `| head` wants no remark */
    if (error && !job->stopped)
        job_stop(job, CAUSE_OUTPUT, &why);
    if (job->stopped && !timer_running(&s->impatience))
        timer_start(&s->impatience, s->loop, READER_PATIENCE_MS + IMPATIENCE_MS, lose_patience, s);
}

/* Until the job is over and its output has been delivered. */
static void run(struct supervisor *s)
{
    for (;;) {
        check_output(s);
        /* The output first: what it takes makes room, for which the tree then gives credit. */
        output_flush(&s->output);

        bool running = launch_advance(&s->launch);
        output_flush(&s->output);
        if (!running && output_is_idle(&s->output))
            return;
        loop_turn(s->loop);
    }
}

static void write_report_file(void *ctx)
{
    struct report_file *file = ctx;

    file->written = report_save(file->path, buf_span(&file->text), &file->error);
}

static void report_file_written(void *ctx)
{
    ((struct report_file *)ctx)->busy = false;
}

static bool deliver_report(struct supervisor *s, const struct error *verdict, struct error *err)
{
    static struct report_file file; /* the worker may outlast this call */
    const struct job *job = s->launch.job;
    int fd = report_stream(job->options->report);

    file.path = job->options->report;
    report_format(&job->report, job->options, &job->attempt.outcome, verdict, &file.text);
    if (fd >= 0) {
        (fd == STDOUT_FILENO ? output_print : output_say)(&s->output, buf_span(&file.text));
        return true;
    }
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
    *err = file.error;
    return file.written;
}

int supervise(struct loop *loop, struct plan *plan, struct tree_access access)
{
    static struct supervisor s; /* its workers may outlast this call */
    struct error err;

    s.loop = loop;
    output_init(&s.output, loop);
    log_to(log_through_output, &s.output);
    loop_on_signal(loop, signalled, &s);
    launch_init(&s.launch, loop, plan, access, &s.output, &s.input);
    status_server_start(&s.status, loop, &s.launch.job->surveys);
    run(&s);

    struct error verdict = job_verdict(s.launch.job);
    const struct outcome *outcome = &s.launch.job->attempt.outcome;
    if (!outcome->cause)
        output_error(&s.output, &outcome->solo_warning);
    output_error(&s.output, &verdict);
    if (plan->options->report && !deliver_report(&s, &verdict, &err)) {
        output_error(&s.output, &err);
        verdict = verdict.status ? verdict : err;
    }
    launch_say_goodbye(&s.launch, &verdict);
    join_server_free(access.join_server, &verdict);
    run(&s);
    log_to(NULL, NULL);
    return verdict.status;
}
