#include "job/job.h"

#include <signal.h>

#include "base/clock.h"
#include "job/grant.h"
#include "job/mpir.h"
#include "job/orders.h"
#include "job/restart.h"
#include "job/summary.h"
#include "placement/host_set.h"
#include "plan/dry_run.h"

static void enter(struct job *job, enum job_stage stage)
{
    if (stage <= JOB_PAUSE && !job->entered_us[stage])
        job->entered_us[stage] = clock_us();
    job->stage_changes += job->stage != stage;
    job->stage = stage;
}

void job_await_hosts(struct job *job, enum job_stage stage)
{
    enter(job, stage);
}

void job_note_sick_host(struct job *job, const char *host, const struct error *why,
                        struct span words)
{
    struct buf text = {0};

    sick_hosts_add(&job->history.sick, host, why, words, &text);
    output_say(job->context.output, buf_span(&text));
    buf_fini(&text);
}

void job_fail(struct job *job, enum cause cause, const struct error *why)
{
    if (job->stage != JOB_PAUSE)
        attempt_fail(&job->attempt, cause, why);
}

void job_stop(struct job *job, enum cause cause, const struct error *why)
{
    if (!job->stopped) {
        job->stopped = error_dup(why);
        job->stop_cause = cause;
    }
    job_fail(job, cause, why);
}

void job_start_no_more(struct job *job, const struct error *why)
{
    if (job->stage == JOB_RUN)
        attempt_note_warning(&job->attempt);
    else if (job->ending == ENDING_NONE)
        job_stop(job, CAUSE_TIMEOUT, why);
}

void job_signal(struct job *job, int number)
{
    struct error why;

    /* Ranks that started after the warning would miss it, and be killed at the time limit. */
    if (signal_is_warning(job->plan.options, number)) {
        fail(&why, "started no more ranks after the warning signal %s", signal_name(number));
        why.status = STATUS_TIMEOUT;
        job_start_no_more(job, &why);
    }
    orders_signal(job, number);
}

static void diagnosed(void *ctx, const struct survey *survey)
{
    struct job *job = ctx;

    summary_print_diagnosis(job, survey);
    job->diagnoses--;
    wake_owner(&job->context);
}

static void out_of_time(void *ctx, enum cause cause, const struct error *why)
{
    struct job *job = ctx;

    if (job->stage < JOB_END) {
        job->diagnoses++;
        survey_start(&job->surveys, true, diagnosed, job);
    }
    (cause == CAUSE_IDLE ? job_fail : job_stop)(job, cause, why);
    wake_owner(&job->context);
}

static void warn(void *ctx, int number)
{
    struct job *job = ctx;

    job_signal(job, number);
    wake_owner(&job->context);
}

static bool ask_relay(void *ctx)
{
    const struct job *job = ctx;

    if (job->ops->ask_relay)
        job->ops->ask_relay(job->context.tree.ctx);
    return job->ops->ask_relay;
}

void job_confirm_time(struct job *job, uint64_t stopped_ms)
{
    deadlines_confirm(&job->deadlines, stopped_ms);
}

struct job *job_new(const struct job_setup *setup)
{
    static const struct deadline_ops deadline_ops = {
        .expired = out_of_time, .warn = warn, .ask_relay = ask_relay};
    struct job *job = NEW(struct job);

    *job = (struct job){.ops = setup->ops,
                        .input = setup->input,
                        .name = setup->name,
                        .request = setup->plan,
                        .plan = grant_initial_plan(setup),
                        .stage = JOB_LAUNCH,
                        .created_us = clock_us(),
                        .blamed_host = NO_HOST,
                        .report.started_ms = clock_wall_ms()};
    job->context = (struct job_context){.loop = setup->loop,
                                        .plan = &job->plan,
                                        .output = setup->output,
                                        .tree = {.send = setup->ops->send, .ctx = setup->ctx},
                                        .wake = setup->ops->wake,
                                        .id = setup->number << WORLD_BITS,
                                        .may_gain_hosts = setup->may_gain_hosts};
    job->surveys = (struct surveys){.loop = setup->loop,
                                    .to = job->context.tree,
                                    .job = job->context.id,
                                    .table = &job->attempt.ranks,
                                    .summarize = summary_for_status,
                                    .ctx = job};
    if (job->plan.options->summary)
        job->context.usage = NEW(struct usage);
    job->report.sick = &job->history.sick;
    attempt_init(&job->attempt, &job->context, 0);
    deadlines_start(&job->deadlines, setup->loop, job->plan.options, &deadline_ops, job);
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
    usage_free(job->context.usage);
    history_fini(&job->history);
    buf_fini(&job->context.hosts);
    hosts_fini(&job->plan.hosts);
    free(job->verdict);
    free(job->stopped);
    free(job);
}

void job_renumber(struct job *job, uint32_t number)
{
    output_forget_job(job->context.output, job->context.id, false);
    job->context.id = job->surveys.job = number << WORLD_BITS;
}

void job_count_restarts(struct job *job, uint32_t attempts)
{
    job->attempt.restart = MIN(attempts, job->plan.options->restarts);
}

static void start_stdin(struct job *job, const struct world *world)
{
    uint32_t reader = job->plan.options->stdin_rank;
    struct buf hosts = {0};

    if (reader == NO_RANK || !job->input || job->plan.job.shares_stdin)
        return;
    if (reader != ALL_RANKS)
        host_set_add(&hosts, placement_host_of(&world->placement, reader), 1);
    else
        placement_hosts(&world->placement, job->plan.hosts.count, &hosts);
    input_start(job->input, job->context.loop, job->context.tree, world->id, buf_span(&hosts));
    buf_fini(&hosts);
}

static void start_ranks(struct job *job)
{
    const struct world *world;
    struct buf text = {0};

    enter(job, JOB_RUN);
    if (!(world = attempt_start(&job->attempt)))
        return;
    if (job->plan.options->show_plan) {
        plan_describe(job->context.plan, world, false, &text);
        output_say(job->context.output, buf_span(&text));
        buf_fini(&text);
    }
    summary_list_spares(job, &job->history.spares);
    start_stdin(job, world);
    deadlines_note_ranks_started(&job->deadlines);
}

static void add_hosts_for_spawn(struct job *job, struct span hosts)
{
    orders_announce(job, hosts);
    attempt_resend(&job->attempt);
    job->context.growth = shipping_begin(&job->shipping) ? GROWTH_SHIPPING : GROWTH_NONE;
    attempt_advance(&job->attempt);
}

void job_grant(struct job *job, const struct job_grant *grant)
{
    job->context.info = grant->info;
    if (job->stage == JOB_RUN) {
        add_hosts_for_spawn(job, grant->up);
        return;
    }
    enter(job, JOB_LAUNCH);
    grant_apply(job, grant);
    orders_announce(job, grant->up);
    if (grant->starts_no_ranks)
        return;
    if (shipping_begin(&job->shipping))
        enter(job, JOB_SHIP);
    else
        start_ranks(job);
}

void job_adopt_take(struct job *job, const struct job_grant *grant, const struct naming *naming,
                    struct world *world)
{
    job->context.info = grant->info;
    enter(job, JOB_LAUNCH);
    grant_apply(job, grant);
    orders_note_hosts(job, grant->up);
    enter(job, JOB_RUN);
    attempt_adopt_take(&job->attempt, naming, world);
}

static void advance_shipping(struct job *job)
{
    if (shipping_advance(&job->shipping, job->ops->is_congested(job->context.tree.ctx, LANE_SHIP)))
        return;
    job->context.growth = GROWTH_NONE;
    if (job->stage == JOB_SHIP)
        start_ranks(job);
}

/* Once every rank of the first world has started, a debugger may attach to them. */
static void announce_ranks(struct job *job)
{
    const struct world_record *first = rank_table_first(&job->attempt.ranks);

    if (job->attempt.all_started || !first || first->started < first->plan->size)
        return;
    job->attempt.all_started = true;
    trace("all ranks have started");
    mpir_publish(&job->attempt.ranks, first);
    if (job->plan.job.hold)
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
    enter(job, JOB_END);
    job->attempt.closed = true;
    if (failed)
        deadlines_note_no_ranks(&job->deadlines);
    else /* the ranks have finished in time, however long their output waits for its reader */
        deadlines_stop(&job->deadlines);
    job->context.growth = GROWTH_NONE;
    mpir_withdraw();
    if (job->input)
        input_stop(job->input);
    if (failed && job->plan.options->restarts && !job->stopped)
        attempt_end_worlds(&job->attempt);
    else
        orders_end(job, false);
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
        orders_end(job, true);
}

void job_await_fleet(struct job *job)
{
    job->ending = ENDING_WITH_FLEET;
}

static void prepare_restart(struct job *job, const struct blame *blame)
{
    const struct attempt *attempt = &job->attempt;
    uint64_t ran_us =
        job->entered_us[JOB_RUN] ? job->entered_us[JOB_END] - job->entered_us[JOB_RUN] : 0;

    history_add(&job->history, attempt->restart, &attempt->ranks, job->verdict);
    job->blamed_host = blame->culprit->host;
    job->next_restart = attempt->restart + (blame->cause != CAUSE_GROWTH);
    if (blame->cause == CAUSE_GROWTH) {
        notice("%s", blame->culprit->error.cause);
        job->quick_failures = 0;
    } else {
        notice("%s; restart %u of %u", job->verdict, attempt->restart + 1,
               job->plan.options->restarts);
        job->quick_failures = ran_us / 1000 < QUICK_FAILURE_MS ? job->quick_failures + 1 : 0;
    }
    timer_start(&job->pause, job->context.loop,
                restart_pause_ms(&job->plan.tree, blame, job->quick_failures), wake_owner,
                &job->context);
}

static bool awaits_hosts_end(const struct job *job)
{
    return job->ending == ENDING_WITH_FLEET || job->awaited.hosts > 0;
}

static void advance_end(struct job *job)
{
    struct attempt *attempt = &job->attempt;

    if (job->stopped && job->ending == ENDING_NONE)
        orders_end(job, false);
    if (job->ending == ENDING_NONE ? attempt_has_worlds(attempt) : awaits_hosts_end(job))
        return;
    attempt_drop_worlds(attempt);

    struct blame blame = blame_assign(&attempt->evidence);

    if (job->ending == ENDING_NONE &&
        !restart_is_due(job->plan.options, &blame, attempt->restart)) {
        orders_end(job, false);
        if (job->awaited.hosts)
            return;
    }
    enter(job, JOB_PAUSE);
    surveys_finish(&job->surveys);
    summary_record_attempt(job, &blame);
    if (job->ending == ENDING_NONE)
        prepare_restart(job, &blame);
}

static void advance_pause(struct job *job)
{
    struct attempt *attempt = &job->attempt;

    if (job->stopped && (timer_running(&job->pause) || job->ending == ENDING_NONE)) {
        timer_stop(&job->pause);
        evidence_fini(&attempt->evidence);
        evidence_init(&attempt->evidence, &attempt->ranks, false);
        attempt_fail(attempt, job->stop_cause, job->stopped);
        orders_end(job, false);
    }
    if (awaits_hosts_end(job) || timer_running(&job->pause))
        return;
    if (job->ending != ENDING_NONE) {
        send_to_job(&job->context, (struct message){.type = MSG_FORGET, .world = job->context.id});
        deadlines_stop(&job->deadlines);
        enter(job, JOB_OVER);
        return;
    }
    attempt_fini(attempt);
    attempt_init(attempt, &job->context, job->next_restart);
    for (size_t i = 0; i < LENGTH(job->entered_us); i++)
        job->entered_us[i] = 0;
    job->stage_changes++;
    job->stage = JOB_LAUNCH;
}

static bool ranks_are_due_to_end(const struct job *job)
{
    const struct attempt *attempt = &job->attempt;

    return job->stage < JOB_END && !job->diagnoses && !roll_call_is_open(&attempt->roll_call) &&
           (attempt->evidence.must_end || (job->stage == JOB_RUN && attempt->ranks.live == 0));
}

bool job_is_due_to_end(const struct job *job)
{
    return ranks_are_due_to_end(job) && !attempt_holds_helpers(&job->attempt);
}

void job_advance(struct job *job)
{
    struct attempt *attempt = &job->attempt;
    struct error why;

    if (job->stage <= JOB_RUN && shipping_has_failed(&job->shipping, &why))
        job_fail(job, CAUSE_START, &why);
    if (job->stage <= JOB_END && shipping_take_fetch_failure(&job->shipping, &why))
        job_fail(job, CAUSE_START, &why);
    if (job_is_shipping(job) && !attempt->evidence.must_end)
        advance_shipping(job);
    if (job->stage == JOB_RUN)
        attempt_advance(&job->attempt);
    if (job->stage == JOB_RUN && !attempt->evidence.must_end)
        announce_ranks(job);
    if (job->stage == JOB_RUN && attempt->evidence.must_end)
        roll_call_take(&attempt->roll_call, &job->context, &attempt->evidence);
    if (attempt_holds_helpers(attempt) && ranks_are_due_to_end(job))
        attempt_end_ranks(attempt);
    if (job_is_due_to_end(job))
        end_attempt(job);
    else if (job->stage == JOB_END)
        advance_end(job);
    if (job->stage == JOB_PAUSE)
        advance_pause(job);
    if (job->stage == JOB_RUN && job->input)
        input_resume(job->input);
}
