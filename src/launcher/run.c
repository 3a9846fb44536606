#include "launcher/run.h"

#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "doctor/coordinator.h"
#include "launcher/inbox.h"
#include "launcher/mpir.h"
#include "launcher/progress.h"
#include "launcher/start_daemons.h"
#include "plan/dry_run.h"
#include "plan/place.h"
#include "status/collect.h"

enum { LAST_WORD_MS = 3000 }; /* for daemons to finish once the ranks have had SIGKILL */

void run_enter(struct run *run, enum run_stage stage)
{
    run->stage = stage;
    run->entered_us[stage] = clock_us();
    if (stage >= RUN_RANKS)
        progress_stop(run);
}

void run_fail(struct run *run, enum cause cause, const struct error *why)
{
    outcome_fail(&run->outcome, cause, why, loop_now(run->job->loop));
}

void run_await_all(struct run *run, enum run_stage stage)
{
    run_enter(run, stage);
    run->awaited = run->names.count;
    for (size_t host = 0; host < run->names.count; host++)
        run->states[host] = HOST_AWAITED;
}

static size_t backlog(void *ctx, enum lane lane)
{
    return output_backlog(&((struct run *)ctx)->job->output, lane);
}

static void unreached(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why)
{
    struct run *run = ctx;

    if (!run->doctor) {
        run_fail(run, CAUSE_HOST_UNREACHED, why);
        return;
    }
    doctor_note_unreached(run->doctor, first, why);
    run->states[first] = HOST_UNREACHED;
    run->awaited--;
    for (uint32_t host = first + 1; host < first + count; host++)
        relay_log_in(&run->relay, host, 1, run->job->options->launch_ms);
}

static void lost_child(void *ctx, enum loss loss, const struct error *why)
{
    struct run *run = ctx;

    outcome_lose(&run->outcome, loss, why, loop_now(run->job->loop));
}

struct run *run_new(struct job *job, uint32_t restart)
{
    static const struct relay_ops ops = {inbox_deliver, NULL, backlog, unreached, lost_child, NULL};
    const struct options *o = job->options;
    struct run *run = NEW(struct run);

    run->job = job;
    run->outcome = (struct outcome){.roster = &run->roster, .keep_going = o->keep_going};
    run->published = (struct names){.reply = inbox_reply, .ctx = run};
    plan_name_attempt(job->plan, restart);
    job->plan->job.hold = mpir_is_attached();
    relay_init(&run->relay, job->loop, &ops, run);
    progress_start(run);
    if (o->doctor)
        run->doctor = doctor_new(run);
    launch_begin(run);
    return run;
}

static void start_ranks(struct run *run)
{
    struct job *job = run->job;
    uint32_t reader = job->options->stdin_rank;
    struct buf plan = {0};
    struct error why;

    run_enter(run, RUN_RANKS);
    if (run->doctor) {
        doctor_begin(run->doctor);
        return;
    }

    struct world *world = place_first_world(job->plan, run->facts, &why);
    if (!world) {
        run_fail(run, CAUSE_START, &why);
        return;
    }
    if (job->options->show_plan) {
        plan_describe(job->plan, world, false, &plan);
        output_say(&job->output, buf_span(&plan));
        buf_fini(&plan);
    }
    trace("starting %u rank%s on %u host%s", world->size, plural(world->size), world->nodes,
          plural(world->nodes));
    inbox_add_world_take(run, world);
    if (reader != NO_RANK)
        input_start(&job->input, job->loop, run->relay.node,
                    reader == ALL_RANKS ? NO_HOST : placement_host_of(&world->placement, reader));
}

static void send_byte(struct run *run, enum message type, uint8_t value)
{
    node_send(run->relay.node, type, BYTES_OF(value), NO_BYTES);
}

void run_signal(struct run *run, int number)
{
    if (run->stage == RUN_GATHER || !run->names.count)
        return;
    send_byte(run, MSG_SIGNAL, (uint8_t)number);
    node_flush(run->relay.node);
}

static void end(struct run *run, bool at_once)
{
    if (run->stage < RUN_END) {
        trace("ending the job%s%s", run->outcome.cause ? ": " : "", run->outcome.error.cause);
        run_enter(run, RUN_END);
        timer_stop(&run->deadline);
    }
    input_stop(&run->job->input);
    relay_end(&run->relay);
    if (run->connections)
        connections_cancel(run->connections);
    if (run->names.count)
        send_byte(run, MSG_END, at_once);
}

static void stop_waiting(void *ctx)
{
    struct run *run = ctx;

    relay_drop_children(&run->relay);
    launch_forget_guards(run);
}

void run_kill(struct run *run)
{
    if (run->stage == RUN_OVER)
        return;
    end(run, true);
    if (!timer_running(&run->deadline))
        timer_start(&run->deadline, run->job->loop, LAST_WORD_MS, stop_waiting, run);
}

static void advance_ranks(struct run *run)
{
    const struct roster *roster = &run->roster;

    if (roster->nworlds && !run->published_ranks &&
        roster->worlds[0].started == roster->worlds[0].plan->size) {
        run->published_ranks = true;
        trace("all ranks have started");
        mpir_publish(roster);
        if (run->job->plan->job.hold)
            run_signal(run, SIGCONT);
    }
    if (run->doctor ? doctor_advance(run->doctor) : roster->live == 0)
        end(run, false);
}

static void advance_stage(struct run *run)
{
    struct job *job = run->job;
    struct error why;

    if (run->stage == RUN_GATHER && join_server_is_full(job->lobby))
        launch_adopt_joiners(run);
    if (run->stage == RUN_LAUNCH && run->awaited == 0 && job->manifest.count && !run->doctor) {
        run_await_all(run, RUN_SHIP);
        shipment_start(&run->shipment, &job->manifest, run->relay.node);
    }
    if (run->stage == RUN_SHIP) {
        node_flush(run->relay.node);
        if (!shipment_advance(&run->shipment, &why))
            run_fail(run, CAUSE_START, &why);
    }
    if ((run->stage == RUN_LAUNCH || run->stage == RUN_SHIP) && run->awaited == 0)
        start_ranks(run);
    if (run->stage == RUN_RANKS)
        advance_ranks(run);
}

static void trace_times(const struct run *run)
{
    struct buf text = {0};

    for (enum run_stage stage = RUN_GATHER; stage < RUN_OVER; stage++)
        if (run->entered_us[stage])
            buf_printf(&text, "%s %s %.3f s", text.len ? "," : "", run_stage_name(stage),
                       (double)run_time_in(run, stage) / 1e6);
    trace("where the time went:%s", buf_string(&text));
    buf_fini(&text);
}

void run_advance(struct run *run)
{
    if (!run->outcome.must_end)
        advance_stage(run);
    if (run->outcome.must_end && run->stage < RUN_END && !run->end_held)
        end(run, false);
    node_flush(run->relay.node);
    input_resume(&run->job->input);
    if (run->stage == RUN_END && relay_is_alone(&run->relay) && run->guards.count == 0) {
        run_enter(run, RUN_OVER);
        timer_stop(&run->deadline);
        surveys_finish(run);
        trace_times(run);
    }
}

const char *run_stage_name(enum run_stage stage)
{
    static const char *const names[] = {"join", "launch", "ship", "run", "end", "over"};

    return names[stage];
}

uint64_t run_time_in(const struct run *run, enum run_stage stage)
{
    for (enum run_stage next = stage + 1; run->entered_us[stage] && next <= RUN_OVER; next++)
        if (run->entered_us[next])
            return run->entered_us[next] - run->entered_us[stage];
    return 0;
}

void run_say_goodbye(struct run *run, const struct error *verdict, bool again)
{
    struct buf bye = {0};

    buf_u8(&bye, again);
    error_encode(verdict, &bye);
    relay_say_goodbye(&run->relay, buf_span(&bye));
    buf_fini(&bye);
}

void run_free(struct run *run)
{
    surveys_finish(run);
    mpir_withdraw();
    doctor_free(run->doctor);
    connections_free(run->connections);
    relay_fini(&run->relay);
    shipment_fini(&run->shipment);
    names_fini(&run->published);
    roster_fini(&run->roster);
    for (size_t host = 0; host < run->names.count; host++)
        host_info_fini(&run->facts[host]);
    launch_forget_guards(run);
    free(run->facts);
    free(run->states);
    strv_fini(&run->names);
    free(run);
}
