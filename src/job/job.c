#include "job/job.h"

#include <signal.h>

#include "base/clock.h"
#include "blame/verdict.h"
#include "job/mpir.h"
#include "job/restart.h"
#include "placement/host_set.h"
#include "plan/dry_run.h"
#include "status/print.h"

static const char *const stage_names[] = {"join", "launch", "ship", "run", "end", "over", "over"};

void job_enter(struct job *job, enum job_stage stage)
{
    if (stage <= JOB_PAUSE && !job->entered_us[stage])
        job->entered_us[stage] = clock_us();
    job->stage = stage;
}

void job_fail(struct job *job, enum cause cause, const struct error *why)
{
    if (job->stage != JOB_PAUSE)
        attempt_fail(&job->attempt, cause, why);
}

void job_stop(struct job *job, enum cause cause, const struct error *why)
{
    if (!job->stopped) {
        job->why_stopped = *why;
        job->stop_cause = cause;
    }
    job->stopped = true;
    job_fail(job, cause, why);
}

struct error job_verdict(const struct job *job)
{
    struct blame blame = blame_assign(&job->attempt.evidence);

    return verdict_of(&blame);
}

void job_describe_wait(struct job *job, struct buf *out)
{
    buf_puts(out, "waiting for ");
    if (job->stage < JOB_SHIP && shipping_is_listing(&job->shipping))
        buf_puts(out, "the shipped files to be listed, and for ");
    if (job->stage == JOB_SHIP)
        shipping_describe(&job->shipping, out);
    else
        job->ops->describe_wait(job->context.tree.ctx, out);
}

static void find_spares(const struct job *job, struct strv *names)
{
    if (job->ops->list_spares)
        job->ops->list_spares(job->context.tree.ctx, names);
}

static void summarize(void *ctx, struct job_summary *out)
{
    struct job *job = ctx;
    struct blame so_far = blame_assign(&job->attempt.evidence);

    *out =
        (struct job_summary){stage_names[job->stage], job->attempt.restart, job->stage == JOB_RUN};
    out->output_is_stuck = job->stage >= JOB_RUN && output_is_stuck(job->context.output);
    out->history = &job->history;
    if (job->stage == JOB_RUN)
        find_spares(job, &out->spares);
    if (job->stage < JOB_RUN)
        job_describe_wait(job, &out->activity);
    else
        buf_printf(&out->activity, "the job is ending%s%s", so_far.cause ? ", because " : "",
                   so_far.cause ? so_far.culprit->error.cause : "");
}

static void diagnosed(void *ctx, const struct survey *survey)
{
    struct job *job = ctx;
    struct buf line = {0};

    if (job->name)
        notice("%s has run out of time:", job->name);
    diagnosis_line(survey, &line);
    notice("%s", buf_string(&line));
    if (survey->stacks) {
        buf_clear(&line);
        diagnosis_stacks(survey, &line);
        output_say(job->context.output, buf_span(&line));
        buf_clear(&line);
        diagnosis_places(survey, &line);
        if (line.len)
            notice("%s", buf_string(&line));
    }
    job->end_held--;
    buf_fini(&line);
}

static void out_of_time(void *ctx, enum cause cause, const struct error *why)
{
    struct job *job = ctx;

    if (job->stage < JOB_END) {
        job->end_held++;
        survey_start(&job->surveys, job->options->stacks, diagnosed, job);
    }
    (cause == CAUSE_IDLE ? job_fail : job_stop)(job, cause, why);
}

static void warn(void *ctx, int number)
{
    job_signal(ctx, number);
}

static bool ask_relay(void *ctx)
{
    const struct job *job = ctx;

    if (job->ops->ask_relay)
        job->ops->ask_relay(job->context.tree.ctx);
    return job->ops->ask_relay;
}

struct job *job_new(struct loop *loop, struct plan *plan, struct output *output,
                    struct input *input, uint32_t number, const struct job_ops *ops, void *ctx)
{
    static const struct deadline_ops deadline_ops = {
        .expired = out_of_time, .warn = warn, .ask_relay = ask_relay};
    const struct options *o = plan->options;
    struct job *job = NEW(struct job);

    *job =
        (struct job){{loop, plan, output, {ops->send, ctx}, number << WORLD_BITS}, o, ops, input};
    job->stage = JOB_LAUNCH;
    job->blamed_host = NO_HOST;
    job->report.started_ms = clock_wall_ms();
    job->surveys = (struct surveys){
        loop, job->context.tree, job->context.id, &job->attempt.ranks, summarize, job};
    attempt_init(&job->attempt, &job->context, 0);
    deadlines_start(&job->deadlines, loop, o, &deadline_ops, job);
    shipping_init(&job->shipping, &job->context);
    return job;
}

void job_free(struct job *job)
{
    surveys_finish(&job->surveys);
    shipping_fini(&job->shipping);
    attempt_fini(&job->attempt);
    awaited_fini(&job->awaited);
    deadlines_stop(&job->deadlines);
    timer_stop(&job->pause);
    report_fini(&job->report);
    history_fini(&job->history);
    buf_fini(&job->context.hosts);
    free(job);
}

void job_renumber(struct job *job, uint32_t number)
{
    output_forget_job(job->context.output, job->context.id, false);
    job->context.id = job->surveys.job = number << WORLD_BITS;
}

void job_count_restarts(struct job *job, uint32_t attempts)
{
    job->attempt.restart = MIN(attempts, job->options->restarts);
}

static void start_stdin(struct job *job, const struct world *world)
{
    uint32_t reader = job->options->stdin_rank;
    struct buf hosts = {0};

    if (reader == NO_RANK || !job->input)
        return;
    if (reader != ALL_RANKS)
        host_set_add(&hosts, placement_host_of(&world->placement, reader), 1);
    for (uint32_t host = 0; reader == ALL_RANKS && host < job->context.plan->hosts.count; host++)
        host_set_add(&hosts, host, rank_table_busy(&job->attempt.ranks, host) > 0);
    input_start(job->input, job->context.loop, job->context.tree, world->id, buf_span(&hosts));
    buf_fini(&hosts);
}

static void start_ranks(struct job *job)
{
    const struct world *world;
    struct buf text = {0};

    job_enter(job, JOB_RUN);
    if (!(world = attempt_start(&job->attempt)))
        return;
    if (job->options->show_plan) {
        plan_describe(job->context.plan, world, false, &text);
        output_say(job->context.output, buf_span(&text));
        buf_fini(&text);
    }
    find_spares(job, &job->history.spares);
    start_stdin(job, world);
    deadlines_note_life(&job->deadlines);
}

void job_start(struct job *job)
{
    if (shipping_begin(&job->shipping))
        job_enter(job, JOB_SHIP);
    else
        start_ranks(job);
}

static void advance_shipping(struct job *job)
{
    if (shipping_advance(&job->shipping, job->ops->is_congested(job->context.tree.ctx, LANE_SHIP)))
        return;
    job->adding_hosts = job->context.growing = false;
    if (job->stage == JOB_SHIP)
        start_ranks(job);
}

static void announce_ranks(struct job *job)
{
    const struct world_record *first = rank_table_first(&job->attempt.ranks);

    if (job->announced_ranks || !first || first->started < first->plan->size)
        return;
    job->announced_ranks = true;
    trace("all ranks have started");
    mpir_publish(&job->attempt.ranks, first);
    if (job->context.plan->job.hold)
        job_signal(job, SIGCONT);
}

/* Whether to restart depends on the blame, which is known only once the attempt is over. Until then
 * a job that may restart ends only its worlds. */
static void end_attempt(struct job *job)
{
    const struct evidence *evidence = &job->attempt.evidence;
    bool failed = evidence->failed || (evidence->none_survived && evidence->count);

    trace("ending the job%s%s", failed ? ": " : "",
          failed ? evidence->observations[0]->error.cause : "");
    job_enter(job, JOB_END);
    job->attempt.closed = true;
    if (failed)
        deadlines_note_no_ranks(&job->deadlines);
    else /* the ranks have finished in time, however long their output waits for its reader */
        deadlines_stop(&job->deadlines);
    job->context.growing = job->adding_hosts = false;
    mpir_withdraw();
    if (job->input)
        input_stop(job->input);
    if (failed && job->options->restarts && !job->stopped)
        attempt_end_worlds(&job->attempt);
    else
        job_end_on_hosts(job, false);
}

void job_finish(struct job *job)
{
    if (job->stage < JOB_END)
        end_attempt(job);
}

void job_kill(struct job *job)
{
    job_finish(job);
    if (job->stage != JOB_OVER)
        job_end_on_hosts(job, true);
}

static void record_attempt(struct job *job, const struct blame *blame)
{
    struct phase_time phases[JOB_END + 1];
    struct buf text = {0};

    for (enum job_stage stage = 0; stage <= JOB_END; stage++) {
        enum job_stage next = stage + 1;

        while (!job->entered_us[next])
            next++;
        phases[stage] = (struct phase_time){stage_names[stage]};
        if (!job->entered_us[stage])
            continue;
        phases[stage].us = job->entered_us[next] - job->entered_us[stage];
        if (log_is_verbose())
            buf_printf(&text, "%s %s %.3f s", text.len ? "," : "", stage_names[stage],
                       (double)phases[stage].us / 1e6);
    }
    trace("where the time went:%s", buf_string(&text));
    buf_clear(&text);
    verdict_add_last_words(blame, &text);
    output_say(job->context.output, buf_span(&text));
    buf_fini(&text);
    job->verdict = verdict_of(blame);
    if (job->options->report)
        report_add_attempt(&job->report, job->attempt.restart, blame, phases, LENGTH(phases),
                           &job->attempt.reports, &job->history.spares);
}

static void prepare_restart(struct job *job, const struct blame *blame)
{
    const struct attempt *attempt = &job->attempt;
    uint64_t ran_us =
        job->entered_us[JOB_RUN] ? job->entered_us[JOB_END] - job->entered_us[JOB_RUN] : 0;

    history_add(&job->history, attempt->restart, &attempt->ranks, job->verdict.cause);
    job->blamed_host = blame->culprit->host;
    job->next_restart = attempt->restart + (blame->cause != CAUSE_GROWTH);
    if (blame->cause == CAUSE_GROWTH) {
        notice("%s", blame->culprit->error.cause);
        job->quick_failures = 0;
    } else {
        notice("%s; restart %u of %u", job->verdict.cause, attempt->restart + 1,
               job->options->restarts);
        job->quick_failures = ran_us / 1000 < QUICK_FAILURE_MS ? job->quick_failures + 1 : 0;
    }
    timer_start(
        &job->pause, job->context.loop,
        restart_pause_ms(&job->context.plan->tree, job->options, blame, job->quick_failures), NULL,
        NULL);
}

static void advance_end(struct job *job)
{
    struct attempt *attempt = &job->attempt;

    if (job->stopped && !job->is_final)
        job_end_on_hosts(job, false);
    if (job->awaits_tree || (job->is_final ? job->awaited.hosts > 0 : attempt_has_worlds(attempt)))
        return;
    attempt_drop_worlds(attempt);

    struct blame blame = blame_assign(&attempt->evidence);

    if (!job->is_final && !restart_is_due(job->options, &blame, attempt->restart)) {
        job_end_on_hosts(job, false);
        if (job->awaited.hosts)
            return;
    }
    job_enter(job, JOB_PAUSE);
    surveys_finish(&job->surveys);
    record_attempt(job, &blame);
    if (!job->is_final)
        prepare_restart(job, &blame);
}

static void advance_pause(struct job *job)
{
    struct attempt *attempt = &job->attempt;

    if (job->stopped && (timer_running(&job->pause) || !job->is_final)) {
        timer_stop(&job->pause);
        evidence_fini(&attempt->evidence);
        evidence_init(&attempt->evidence, &attempt->ranks, false);
        attempt_fail(attempt, job->stop_cause, &job->why_stopped);
        job_end_on_hosts(job, false);
    }
    if (job->awaits_tree || job->awaited.hosts || timer_running(&job->pause))
        return;
    if (job->is_final) {
        send_to_job(&job->context, (struct message){MSG_FORGET, job->context.id});
        deadlines_stop(&job->deadlines);
        job_enter(job, JOB_OVER);
        return;
    }
    attempt_fini(attempt);
    attempt_init(attempt, &job->context, job->next_restart);
    for (size_t i = 0; i < LENGTH(job->entered_us); i++)
        job->entered_us[i] = 0;
    job->attempts++;
    job->announced_ranks = false;
    job->stage = JOB_LAUNCH;
}

bool job_is_due_to_end(const struct job *job)
{
    const struct attempt *attempt = &job->attempt;

    return job->stage < JOB_END && !job->end_held && !roll_call_is_open(&attempt->roll_call) &&
           (attempt->evidence.must_end || (job->stage == JOB_RUN && attempt->ranks.live == 0));
}

void job_advance(struct job *job)
{
    struct attempt *attempt = &job->attempt;
    struct error why;

    if (job->stage <= JOB_RUN && shipping_has_failed(&job->shipping, &why))
        job_fail(job, CAUSE_START, &why);
    if ((job->stage == JOB_SHIP || job->adding_hosts) && !attempt->evidence.must_end)
        advance_shipping(job);
    if (job->stage == JOB_RUN)
        attempt_advance(&job->attempt);
    if (job->stage == JOB_RUN && !attempt->evidence.must_end)
        announce_ranks(job);
    if (job->stage == JOB_RUN && attempt->evidence.must_end)
        roll_call_take(&attempt->roll_call, &job->context, &attempt->evidence);
    if (job_is_due_to_end(job))
        end_attempt(job);
    else if (job->stage == JOB_END)
        advance_end(job);
    if (job->stage == JOB_PAUSE)
        advance_pause(job);
    if (job->stage == JOB_RUN && job->input)
        input_resume(job->input);
}
