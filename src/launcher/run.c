#include "launcher/run.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/daemon.h"
#include "launcher/describe.h"
#include "launcher/doctor.h"
#include "launcher/inbox.h"
#include "launcher/layout.h"
#include "launcher/mpir.h"
#include "launcher/survey.h"

enum {
    FIRST_PROGRESS_MS = 1000,
    PROGRESS_MS = 200,
    NAMES_SHOWN = 6,
    LAST_WORD_MS = 3000, /* for daemons to finish once the ranks have had SIGKILL */
};

struct local_guard {
    struct run *run;
    struct child child;
};

void job_log(struct job *job, enum log_level level, const char *host, const char *text)
{
    char *label = xformat("%8.3f %s%s", (double)(clock_us() - job->started_us) / 1e6,
                          host ? host : "", host ? ": " : "");
    struct buf line = {0};

    log_line(&line, level == LOG_TRACE ? label : "", text);
    output_say(&job->output, buf_span(&line));
    buf_fini(&line);
    free(label);
}

static void enter(struct run *run, enum run_stage stage)
{
    run->stage = stage;
    run->entered_us[stage] = clock_us();
    if (stage >= RUN_RANKS) {
        timer_stop(&run->progress);
        output_progress(&run->job->output, NULL);
    }
}

void run_fail(struct run *run, enum cause cause, const struct error *why)
{
    outcome_fail(&run->outcome, cause, why, loop_now(run->job->loop));
}

void run_describe_wait(const struct run *run, struct buf *out)
{
    size_t shown = 0;

    buf_puts(out, "waiting for ");
    if (run->stage == RUN_GATHER) {
        lobby_describe_missing(run->job->lobby, out);
        return;
    }
    if (run->stage == RUN_SHIP)
        buf_printf(out, "the shipped files (%" PRIu64 "%% of %.1f MB sent) to reach ",
                   100 * run->shipment.sent / MAX(run->job->manifest.bytes, 1),
                   (double)run->job->manifest.bytes / 1e6);
    buf_printf(out, "%zu of %zu host%s:", run->awaited, run->names.count, plural(run->names.count));
    for (size_t host = 0; host < run->names.count && shown < NAMES_SHOWN; host++)
        if (run->states[host] == HOST_AWAITED)
            buf_printf(out, "%s %s", shown++ ? "," : "", run->names.v[host]);
    if (run->awaited > shown)
        buf_puts(out, ", ...");
}

/* A terminal gets one line that changes. A container's log gets a line now and then. */
static void show_progress(void *ctx)
{
    struct run *run = ctx;
    struct job *job = run->job;
    uint64_t next_ms = PROGRESS_MS;
    struct buf text = {0};

    run_describe_wait(run, &text);
    if (job->output.on_terminal) {
        output_progress(&job->output, buf_string(&text));
    } else if (run->stage == RUN_GATHER) {
        notice("%s", buf_string(&text));
        next_ms = MIN((clock_us() - run->entered_us[RUN_GATHER]) / 1000 * 2, 60000);
    }
    timer_start(&run->progress, job->loop, next_ms, show_progress, run);
    buf_fini(&text);
}

static void guard_exited(void *ctx, int status, const struct rusage *usage)
{
    ((struct local_guard *)ctx)->run->live_guards--;
}

static void fork_daemon(struct run *run, uint32_t host)
{
    struct error why;
    pid_t pid = -1;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 &&
        (pid = daemon_fork_take(link_new_take(ends[1], ends[1], codec_plain()), NULL)) < 0)
        close(ends[0]);
    if (pid < 0) {
        fail(&why, "cannot start on %s: %s", run->names.v[host], explain(errno));
        relay_arrivals.failed(&run->relay, host, 0, &why);
        return;
    }

    struct local_guard *guard = NEW(struct local_guard);
    *guard = (struct local_guard){run, {pid, guard_exited, guard}};
    child_watch(&guard->child, run->job->loop);
    *PUSH(run->guards, run->nguards) = guard;
    run->live_guards++;
    relay_arrivals.arrived(&run->relay, host, link_new_take(ends[0], ends[0], codec_plain()));
}

static void await_all(struct run *run, enum run_stage stage)
{
    enter(run, stage);
    run->awaited = run->names.count;
    for (size_t host = 0; host < run->names.count; host++)
        run->states[host] = HOST_AWAITED;
}

static void plant_root(struct run *run)
{
    struct job *job = run->job;
    const struct hosts *hosts = &job->plan->hosts;
    struct buf setup = {0};

    for (size_t host = 0; host < hosts->count; host++)
        strv_add(&run->names, hosts->v[host].name);
    run->facts = xcalloc(hosts->count, sizeof *run->facts);
    run->states = xcalloc(hosts->count, sizeof *run->states);
    roster_init(&run->roster, hosts);
    setup_encode(&job->plan->setup, &setup);
    node_make_root(run->relay.node, (uint32_t)hosts->count, buf_span(&setup));
    relay_start(&run->relay, &job->plan->setup, &job->interfaces, 0, (uint32_t)hosts->count,
                run->names.v);
    buf_fini(&setup);
    await_all(run, RUN_LAUNCH);
}

static void connect_to_hosts(struct run *run)
{
    struct job *job = run->job;

    run->connections =
        connections_new(job->loop, &job->credentials, (uint16_t)job->options->connect,
                        &relay_arrivals, &run->relay);
    for (uint32_t host = 0; host < run->names.count; host++)
        connections_add(run->connections, host, run->names.v[host], job->options->launch_ms);
}

/* Shares are runs of hosts, so this host, which needs no login, ends one early. */
static void log_in_to_hosts(struct run *run)
{
    const struct plan *plan = run->job->plan;
    uint32_t count = (uint32_t)run->names.count, remote = 0;
    bool *local = xcalloc(count, sizeof *local);

    for (uint32_t host = 0; host < count; host++) {
        local[host] = plan_is_local(plan, run->names.v[host]);
        remote += !local[host];
    }
    if (remote && !run->job->interfaces.count)
        daemon_list_interfaces(&run->job->interfaces);

    uint32_t share = plan->flat ? 1 : node_share_size(remote, plan->setup.fanout);
    for (uint32_t host = 0, size = 1; host < count; host += size) {
        size = 1;
        while (!local[host] && size < share && host + size < count && !local[host + size])
            size++;
        if (local[host])
            fork_daemon(run, host);
        else
            relay_log_in(&run->relay, host, size, plan->setup.launch_ms);
    }
    free(local);
}

static void adopt_joiners(struct run *run)
{
    struct job *job = run->job;
    uint32_t count = job->options->nodes - 1;
    struct lobby_guest *guests = xcalloc(count, sizeof *guests);

    timer_stop(&run->deadline);
    lobby_close(job->lobby, guests);
    plan_seat_joiners(job->plan, guests, count);
    plant_root(run);
    run->relay.keep_finished = true;
    fork_daemon(run, 0);
    for (uint32_t i = 0; i < count; i++) {
        relay_arrivals.arrived(&run->relay, i + 1, guests[i].link);
        free(guests[i].name);
    }
    free(guests);
}

static void joiners_are_late(void *ctx)
{
    struct run *run = ctx;
    struct buf missing = {0};
    struct error why;

    run_describe_wait(run, &missing);
    fail(&why, "gave up after %g s of %s", run->job->options->launch_ms / 1000.0,
         buf_string(&missing));
    hint(&why, "--launch-timeout changes the limit");
    run_fail(run, CAUSE_START, &why);
    buf_fini(&missing);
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
    job->plan->setup.hold = mpir_is_attached();
    relay_init(&run->relay, job->loop, &ops, run);
    timer_start(&run->progress, job->loop, FIRST_PROGRESS_MS, show_progress, run);
    if (o->doctor)
        run->doctor = doctor_new(run);
    if (job->lobby) {
        enter(run, RUN_GATHER);
        lobby_open(job->lobby, restart < o->restarts);
        if (o->launch_ms)
            timer_start(&run->deadline, job->loop, o->launch_ms, joiners_are_late, run);
        return run;
    }
    plant_root(run);
    if (o->connect)
        connect_to_hosts(run);
    else
        log_in_to_hosts(run);
    return run;
}

static void start_ranks(struct run *run)
{
    struct job *job = run->job;
    uint32_t reader = job->options->stdin_rank;
    struct buf plan = {0};
    struct error why;

    enter(run, RUN_RANKS);
    if (run->doctor) {
        doctor_begin(run->doctor);
        return;
    }

    struct world *world = layout_first_world(job->plan, run->facts, &why);
    if (!world) {
        run_fail(run, CAUSE_START, &why);
        return;
    }
    if (job->options->show_plan) {
        describe_plan(job->plan, world, false, &plan);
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
        enter(run, RUN_END);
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
    for (size_t i = 0; i < run->nguards; i++)
        child_forget(&run->guards[i]->child, run->job->loop);
    run->live_guards = 0;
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
        if (run->job->plan->setup.hold)
            run_signal(run, SIGCONT);
    }
    if (run->doctor ? doctor_advance(run->doctor) : roster->live == 0)
        end(run, false);
}

static void advance_stage(struct run *run)
{
    struct job *job = run->job;
    struct error why;

    if (run->stage == RUN_GATHER && lobby_is_full(job->lobby))
        adopt_joiners(run);
    if (run->stage == RUN_LAUNCH && run->awaited == 0 && job->manifest.count && !run->doctor) {
        await_all(run, RUN_SHIP);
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
    if (run->stage == RUN_END && relay_is_alone(&run->relay) && run->live_guards == 0) {
        enter(run, RUN_OVER);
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
        facts_fini(&run->facts[host]);
    for (size_t i = 0; i < run->nguards; i++)
        free(run->guards[i]);
    free(run->guards);
    free(run->facts);
    free(run->states);
    strv_fini(&run->names);
    free(run);
}
