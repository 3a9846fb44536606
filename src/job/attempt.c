#include "job/attempt.h"

#include "base/text.h"
#include "blame/words.h"
#include "job/spawn.h"
#include "job/subset.h"
#include "placement/host_set.h"
#include "tree/recent.h"

/* Without --warn-signal, a signal may only have asked for a checkpoint in the middle of a long job.
 * A job that still runs this long afterwards was not about to end. */
enum { WARNING_LASTS_MS = 3600 * 1000 };

static uint64_t now(const struct attempt *a)
{
    return loop_now(a->job->loop);
}

static bool survives(const struct attempt *a)
{
    return a->job->plan->options->survive && !a->closed;
}

/* Sends a message and keeps a copy, since attempt_resend could not rebuild it from the attempt's
 * state. */
static void send_and_keep(void *ctx, const struct message *m)
{
    struct attempt *a = ctx;

    message_send(a->job->tree, m);
    if (a->job->plan->tree.reattach.port)
        recent_add(&a->recent, m);
}

void attempt_init(struct attempt *a, struct job_context *job, uint32_t restart)
{
    *a = (struct attempt){.job = job, .restart = restart};
    naming_init(&a->naming);
    rank_table_init(&a->ranks, &job->plan->hosts);
    evidence_init(&a->evidence, &a->ranks,
                  job->plan->options->keep_going || job->plan->options->survive);
    a->published.sender = (struct sender){.send = send_and_keep, .ctx = a};
}

void attempt_fini(struct attempt *a)
{
    timer_stop(&a->warning_lapse);
    timer_stop(&a->saving);
    attempt_drop_worlds(a);
    roll_call_fini(&a->roll_call);
    evidence_fini(&a->evidence);
    rank_table_fini(&a->ranks);
    names_fini(&a->published);
    table_fini(&a->ending, NULL);
    LIST_FOR_EACH (spawn, &a->spawns, struct pending_spawn, link)
        spawn_free(spawn);
    survival_fini(&a->survival);
    buf_fini(&a->recent);
    rank_reports_fini(&a->reports);
}

void attempt_fail(struct attempt *a, enum cause cause, const struct error *why)
{
    evidence_note_failure(&a->evidence, cause, why, now(a));
}

/* Numbers are given out in rotation, so that a late message about an old world is never taken for
 * one about a new world. */
static uint32_t free_world_id(const struct attempt *a)
{
    struct job_context *job = a->job;

    do
        job->last_world = job->last_world % ((1U << WORLD_BITS) - 1) + 1;
    while (rank_table_world(&a->ranks, job->id + job->last_world));
    return job->id + job->last_world;
}

static void add_world_take(struct attempt *a, struct world *world)
{
    world->id = free_world_id(a);
    world->restart = a->restart;
    naming_apply(&a->naming, world);
    rank_table_add_take(&a->ranks, world);
    output_add_world(a->job->output, a->job->plan, world);
    send_to_job(a->job, message_of_world(world));
}

const struct world *attempt_start(struct attempt *a)
{
    struct error why;
    struct world *world = subset_place_first(a->job, &why);

    if (!world) {
        attempt_fail(a, CAUSE_START, &why);
        return NULL;
    }
    trace("starting %u rank%s on %u host%s", world->size, plural(world->size), world->nodes,
          plural(world->nodes));
    add_world_take(a, world);
    if (world->helpers)
        add_world_take(a, world_share(world->helpers));
    return world;
}

void attempt_adopt_take(struct attempt *a, const struct naming *naming, struct world *world)
{
    a->naming = *naming;
    a->job->last_world = world->id - a->job->id;
    rank_table_add_take(&a->ranks, world);
}

static void drop_world(struct attempt *a, struct world_record *w)
{
    struct awaited *awaited = table_remove(&a->ending, BYTES_OF(w->plan->id));

    if (awaited)
        awaited_fini(awaited);
    free(awaited);
    evidence_note_world_ended(&a->evidence, w);
    output_end_world(a->job->output, w->plan->id);
    if (a->job->usage && !world_is_helpers(w->plan))
        usage_add_world(a->job->usage, &a->ranks, w);
    if (a->job->plan->options->report)
        rank_reports_add(&a->reports, &a->evidence, w);
    survival_forget_world(&a->survival, w->plan->id);
    names_forget_world(&a->published, w->plan->id);
    rank_table_remove(&a->ranks, w);
}

static void forget_if_clean(struct attempt *a, struct world_record *w,
                            const struct awaited *awaited)
{
    if (!awaited || awaited->hosts)
        return;
    send_and_keep(a, &(struct message){.type = MSG_FORGET,
                                       .world = w->plan->id,
                                       .hosts = buf_span(&a->job->hosts)});
    drop_world(a, w);
}

static struct awaited *ending_of(const struct attempt *a, const struct world_record *w)
{
    return table_get(&a->ending, BYTES_OF(w->plan->id));
}

static void end_world(struct attempt *a, struct world_record *w)
{
    struct placement_cursor at = {0};

    if (ending_of(a, w))
        return;

    struct awaited *awaited = NEW(struct awaited);
    table_put(&a->ending, BYTES_OF(w->plan->id), awaited);
    for (struct share s; placement_next(&w->plan->placement, &at, &s);)
        if (host_set_has(buf_span(&a->job->hosts), s.host))
            awaited_add(awaited, s.host, END_ANSWERS);
    send_to_job(a->job, (struct message){.type = MSG_END, .world = w->plan->id});
    forget_if_clean(a, w, awaited);
}

void attempt_end_worlds(struct attempt *a)
{
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link)
        end_world(a, w);
}

bool attempt_holds_helpers(const struct attempt *a)
{
    return a->ranks.live && a->ranks.live_helpers;
}

void attempt_end_ranks(struct attempt *a)
{
    a->closed = true;
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link)
        if (!world_is_helpers(w->plan))
            end_world(a, w);
}

bool attempt_has_worlds(const struct attempt *a)
{
    return a->ranks.worlds.count;
}

bool attempt_uses_host(const struct attempt *a, uint32_t host)
{
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link) {
        const struct awaited *awaited = ending_of(a, w);
        struct placement_cursor at = {0};

        for (struct share s; placement_next(&w->plan->placement, &at, &s);)
            if (s.host == host && (!awaited || awaited_has(awaited, host)))
                return true;
    }
    return false;
}

void attempt_drop_worlds(struct attempt *a)
{
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link)
        drop_world(a, w);
}

/* A spawned world ends with its last rank, unless --survive has let some of its ranks die: other
 * ranks may still name those in a fence. */
static void end_if_empty(struct attempt *a, struct world_record *w)
{
    if (w->live == 0 && w->plan->parent_name && a->ranks.live && !a->closed &&
        !survival_has_deaths(&a->survival, w->plan->id))
        end_world(a, w);
}

static void lose_share(struct attempt *a, struct world_record *w, struct share s, enum loss loss)
{
    for (uint32_t rank = s.first_rank, end = rank + s.count; rank < end; rank++) {
        uint32_t first = rank;

        for (; rank < end && w->ranks[rank].state == RANK_LIVE; rank++) {
            rank_table_note_lost(&a->ranks, w, rank);
            if (!survives(a) && loss == LOSS_CUT_OFF)
                evidence_note_unaccounted(&a->evidence, s.host);
        }
        if (survives(a) && rank > first)
            survival_announce(&a->survival, a->job, w->plan->id, first, rank - first);
        /* This rank had already exited, but a peer may yet ask the lost host for its data. */
        if (survives(a) && rank < end && !ending_of(a, w))
            survival_announce(&a->survival, a->job, w->plan->id, rank, 1);
    }
}

void attempt_lose_hosts(struct attempt *a, struct span hosts, enum loss loss)
{
    roll_call_lose_hosts(&a->roll_call, hosts);
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link) {
        struct awaited *awaited = ending_of(a, w);
        struct placement_cursor at = {0};

        for (struct share s; placement_next(&w->plan->placement, &at, &s);)
            if (host_set_has(hosts, s.host))
                lose_share(a, w, s, loss);
        if (awaited)
            awaited_drop(awaited, hosts);
        forget_if_clean(a, w, awaited);
    }
}

void attempt_resend(struct attempt *a)
{
    struct message m;

    for (struct reader r = reader_of(buf_span(&a->recent)); recent_next(&r, &m);)
        if (m.type != MSG_FORGET || !rank_table_world(&a->ranks, m.world))
            message_send(a->job->tree, &m);
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link) {
        send_to_job(a->job, message_of_world(w->plan));
        if (ending_of(a, w))
            send_to_job(a->job, (struct message){.type = MSG_END, .world = w->plan->id});
    }
    survival_resend(&a->survival, a->job);
}

static bool take_started(struct world_record *w, struct reader r)
{
    while (reader_more(&r)) {
        struct rank_pid started = rank_pid_decode(&r);

        if (started.rank >= w->plan->size || w->ranks[started.rank].pid)
            return false;
        w->ranks[started.rank].pid = started.pid;
        w->started++;
    }
    return reader_done(&r);
}

/* A deserter is a rank that left while others waited for it in a fence. After a re-attachment that
 * news can overtake the rank's exit, which has the true cause, so it is held until the exit comes.
 */
static void take_desertion(struct attempt *a, struct world_record *w, uint32_t rank)
{
    if (survives(a))
        survival_announce(&a->survival, a->job, w->plan->id, rank, 1);
    else if (w->ranks[rank].state == RANK_LIVE)
        w->a_deserter = rank;
    else
        evidence_note_desertion(&a->evidence, w, rank, now(a));
}

/* Once the ranks have succeeded, nothing that a helper does can fail the job. */
static bool is_spent_helper(const struct attempt *a, const struct world_record *w)
{
    return world_is_helpers(w->plan) && !a->ranks.live && !a->evidence.failed;
}

/* The ranks would wait for a failed helper, so even --keep-going and --survive end there. */
static void take_helper_exit(struct attempt *a, struct world_record *w, const struct rank_exit *e)
{
    bool was_ended = a->closed && (e->flags & (EXIT_PROVOKED | EXIT_WAS_LEAVING)) == EXIT_PROVOKED;

    if (was_ended || is_spent_helper(a, w))
        return;
    evidence_note_exit(&a->evidence, w, e, false, now(a));
    if (exit_is_failure(e)) {
        rank_table_list_death(&a->ranks, w, e->rank);
        a->evidence.must_end = true;
    }
    if (e->rank == w->a_deserter)
        evidence_note_desertion(&a->evidence, w, e->rank, now(a));
}

static bool take_exit(struct attempt *a, struct world_record *w, const struct rank_exit *e)
{
    const struct options *o = a->job->plan->options;

    if (w->ranks[e->rank].state != RANK_LIVE)
        return w->ranks[e->rank].state == RANK_LOST;
    rank_table_note_exit(&a->ranks, w, e);
    if (o->show_exit_codes || o->verbose)
        (o->show_exit_codes ? notice : trace)("%s %s", rank_table_name(&a->ranks, w, e->rank),
                                              describe_wait_status((int)e->wait_status));
    if (world_is_helpers(w->plan)) {
        take_helper_exit(a, w, e);
        return true;
    }
    if (exit_is_failure(e) && (!(e->flags & EXIT_PROVOKED) || survives(a)))
        rank_table_list_death(&a->ranks, w, e->rank);
    bool survived = survives(a) && survival_take_exit(&a->survival, a->job, &a->ranks, w, e);

    evidence_note_exit(&a->evidence, w, e, survived, now(a));
    if (e->rank == w->a_deserter)
        take_desertion(a, w, e->rank);
    end_if_empty(a, w);
    return true;
}

/* Not every library survives being told that a spawn failed, so the job ends instead. */
static bool advance_spawn(struct attempt *a, struct pending_spawn *spawn)
{
    const struct message *asker = &spawn->asker;
    const struct world_record *parent = rank_table_world(&a->ranks, asker->world);
    struct world *world;
    struct error why;

    if (!parent || a->closed || a->evidence.must_end || a->ranks.live == 0)
        return true;

    enum spawn_result result = spawn_advance(spawn, a->job, &a->ranks, parent->plan, &world, &why);
    const char *who = rank_table_name(&a->ranks, parent, asker->request.rank);
    if (result == SPAWN_FAILED) {
        fail_at(&why, "%s cannot spawn: ", who);
        attempt_fail(a, CAUSE_START, &why);
    } else if (result == SPAWN_PLACED) {
        trace("%s spawns world %u, of %u rank%s", who, a->naming.made, world->size,
              plural(world->size));
        add_world_take(a, world);
        send_and_keep(
            a, &(struct message){.type = MSG_REPLY,
                                 .world = asker->world,
                                 .host = asker->host,
                                 .reply = {asker->request.ticket, true, span_of(world->name)}});
    }
    return result != SPAWN_WAITS;
}

static void warning_lapses(void *ctx)
{
    ((struct attempt *)ctx)->evidence.warned = false;
}

void attempt_note_warning(struct attempt *a)
{
    a->evidence.warned = true;
    if (!a->job->plan->options->warn_signal)
        timer_start(&a->warning_lapse, a->job->loop, WARNING_LASTS_MS, warning_lapses, a);
}

static void saving_is_over(void *ctx)
{
    struct attempt *a = ctx;

    a->evidence.must_end = true;
    wake_owner(a->job);
}

void attempt_advance(struct attempt *a)
{
    const struct options *o = a->job->plan->options;

    if (a->evidence.failed && !a->evidence.must_end && !a->evidence.keep_going &&
        !timer_running(&a->saving))
        timer_start(&a->saving, a->job->loop, MAX(o->warn_ms, o->grace_ms), saving_is_over, a);
    LIST_FOR_EACH (spawn, &a->spawns, struct pending_spawn, link) {
        if (advance_spawn(a, spawn)) {
            list_remove(&a->spawns, &spawn->link);
            spawn_free(spawn);
        }
    }
    if (a->ranks.live == 0)
        a->evidence.none_survived = !a->survival.succeeded;
}

static bool take_spawn(struct attempt *a, const struct message *m)
{
    struct pending_spawn *spawn = spawn_begin(a->job, m);

    if (spawn)
        list_append(&a->spawns, &spawn->link);
    return spawn;
}

/* The rank that M is about, or 0 if it names none. */
static uint32_t rank_in(const struct message *m)
{
    switch (m->type) {
    case MSG_STDOUT:
    case MSG_STDERR:
        return m->output.rank;
    case MSG_EXIT:
        return m->exit.rank;
    case MSG_ABORT:
        return m->abort.rank;
    case MSG_DESERTED:
        return m->rank;
    case MSG_REQUEST:
        return m->request.rank;
    default:
        return 0;
    }
}

bool attempt_take(struct attempt *a, const struct message *m)
{
    struct world_record *w = rank_table_world(&a->ranks, m->world);

    if (!w)
        return true; /* the message was on its way when the world ended */
    if (rank_in(m) >= w->plan->size)
        return false;
    switch (m->type) {
    case MSG_STDOUT:
    case MSG_STDERR:
        if (output_take(a->job->output, a->job->plan, w->plan, m))
            tail_add(&a->evidence.shown, m->output.bytes, LAST_WORDS_MAX);
        return true;
    case MSG_STDOUT_END:
    case MSG_STDERR_END:
        if (ending_of(a, w))
            awaited_take(ending_of(a, w), m->host);
        forget_if_clean(a, w, ending_of(a, w));
        return true;
    case MSG_STARTED:
        return take_started(w, reader_of(m->payload));
    case MSG_EXIT:
        return take_exit(a, w, &m->exit);
    case MSG_ABORT:
        if (!is_spent_helper(a, w))
            evidence_note_abort(&a->evidence, w, &m->abort, now(a));
        return true;
    case MSG_DESERTED:
        if (!is_spent_helper(a, w))
            take_desertion(a, w, m->rank);
        return true;
    case MSG_EVENT:
        send_to_job(a->job,
                    (struct message){.type = MSG_NOTIFY, .world = m->world, .payload = m->payload});
        return true;
    case MSG_REQUEST:
        return m->request.kind == REQUEST_SPAWN ? take_spawn(a, m)
                                                : names_serve(&a->published, m, w->plan->name);
    default:
        return false;
    }
}
