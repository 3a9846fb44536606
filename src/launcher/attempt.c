#include "launcher/attempt.h"

#include "base/text.h"
#include "job/host_set.h"
#include "launcher/awaited.h"
#include "launcher/spawn.h"
#include "launcher/verdict.h"
#include "link/key.h"
#include "plan/place.h"

static uint64_t now(const struct attempt *a)
{
    return loop_now(a->job->loop);
}

static void send_to_hosts(const struct attempt *a, struct message m)
{
    m.hosts = buf_span(&a->job->hosts);
    message_send(a->job->tree, &m);
}

void attempt_init(struct attempt *a, struct job_context *job, uint32_t restart)
{
    char *key = random_hex(16);

    *a = (struct attempt){job, restart, random_hex(16), xformat("%.16s-%s", key, key + 16)};
    rank_table_init(&a->ranks, &job->plan->hosts);
    a->outcome = (struct outcome){&a->ranks, .keep_going = job->plan->options->keep_going};
    a->published.sender = job->tree;
    free(key);
}

void attempt_fini(struct attempt *a)
{
    attempt_drop_worlds(a);
    rank_table_fini(&a->ranks);
    names_fini(&a->published);
    table_fini(&a->ending, NULL);
    rank_reports_fini(&a->reports);
    free(a->secret);
    free(a->fabric);
}

void attempt_fail(struct attempt *a, enum cause cause, const struct error *why)
{
    outcome_fail(&a->outcome, cause, why, now(a));
}

/* Numbers go round, so that a late message about a world never meets another with its number. */
static uint32_t free_world_id(const struct attempt *a)
{
    struct job_context *job = a->job;

    do
        job->last_world = job->last_world % ((1U << WORLD_BITS) - 1) + 1;
    while (rank_table_world(&a->ranks, job->id + job->last_world));
    return job->id + job->last_world;
}

/* Open MPI 5 keeps 15 bits of what follows the @, and a hash of what is before it. */
static char *world_name(const struct attempt *a, uint32_t index)
{
    uint32_t round = index / MAX_WORLDS, number = index % MAX_WORLDS + 1;

    return round ? xformat("muster-%s-%u@%u", a->secret, round, number)
                 : xformat("muster-%s@%u", a->secret, number);
}

static void add_world_take(struct attempt *a, struct world *world)
{
    struct buf payload = {0};

    world->id = free_world_id(a);
    world->index = a->worlds_made++;
    world->restart = a->restart;
    world->name = world_name(a, world->index);
    world->fabric = xstrdup(a->fabric);
    rank_table_add_take(&a->ranks, world);
    output_add_world(a->job->output, a->job->plan, world);
    world_encode(world, 0, MAX_HOSTS, &payload);
    send_to_hosts(a, (struct message){MSG_WORLD, world->id, .payload = buf_span(&payload)});
    buf_fini(&payload);
}

const struct world *attempt_start(struct attempt *a)
{
    struct error why;
    struct world *world = place_first_world(a->job->plan, a->job->info, &why);

    if (!world) {
        attempt_fail(a, CAUSE_START, &why);
        return NULL;
    }
    trace("starting %u rank%s on %u host%s", world->size, plural(world->size), world->nodes,
          plural(world->nodes));
    add_world_take(a, world);
    return world;
}

static void drop_world(struct attempt *a, struct world_record *w)
{
    struct awaited *awaited = table_remove(&a->ending, BYTES_OF(w->plan->id));

    if (awaited)
        awaited_fini(awaited);
    free(awaited);
    outcome_world_ended(&a->outcome, w);
    if (a->job->plan->options->report)
        rank_reports_add(&a->reports, &a->ranks, w);
    names_forget_world(&a->published, w->plan->id);
    rank_table_remove(&a->ranks, w);
}

static void forget_if_clean(struct attempt *a, struct world_record *w,
                            const struct awaited *awaited)
{
    if (!awaited || awaited->hosts)
        return;
    send_to_hosts(a, (struct message){MSG_FORGET, w->plan->id});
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
    send_to_hosts(a, (struct message){MSG_END, w->plan->id});
    forget_if_clean(a, w, awaited);
}

void attempt_end_worlds(struct attempt *a)
{
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link)
        end_world(a, w);
}

bool attempt_has_worlds(const struct attempt *a)
{
    return a->ranks.worlds.count;
}

void attempt_drop_worlds(struct attempt *a)
{
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link)
        drop_world(a, w);
}

void attempt_lose_hosts(struct attempt *a, struct span hosts, enum loss loss)
{
    LIST_FOR_EACH (w, &a->ranks.worlds, struct world_record, link) {
        struct awaited *awaited = ending_of(a, w);
        struct placement_cursor at = {0};

        for (struct share s; placement_next(&w->plan->placement, &at, &s);) {
            for (uint32_t i = host_set_has(hosts, s.host) ? 0 : s.count; i < s.count; i++) {
                if (w->ranks[s.first_rank + i].state != RANK_LIVE)
                    continue;
                rank_table_note_lost(&a->ranks, w, s.first_rank + i);
                if (loss == LOSS_CUT_OFF)
                    outcome_unaccounted(&a->outcome, s.host);
            }
        }
        if (awaited)
            awaited_drop(awaited, hosts);
        forget_if_clean(a, w, awaited);
    }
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

static bool take_exit(struct attempt *a, struct world_record *w, const struct rank_exit *e)
{
    const struct options *o = a->job->plan->options;

    if (w->ranks[e->rank].state != RANK_LIVE)
        return w->ranks[e->rank].state == RANK_LOST;
    rank_table_note_exit(&a->ranks, w, e);
    if (o->show_exit_codes || o->verbose)
        (o->show_exit_codes ? notice : trace)("%s %s", rank_table_name(&a->ranks, w, e->rank),
                                              describe_wait_status((int)e->wait_status));
    outcome_exit(&a->outcome, w, e, now(a));
    rank_table_note_death(&a->ranks, w, e, verdict_blames(&a->outcome, w->plan->index, e->rank),
                          now(a));
    if (w->live == 0 && w->plan->index && a->ranks.live && !a->closed)
        end_world(a, w);
    return true;
}

/* Not every library survives being told that a spawn failed, so the job ends instead. */
static bool take_spawn(struct attempt *a, const struct world_record *parent,
                       const struct message *m)
{
    const char *who = rank_table_name(&a->ranks, parent, m->request.rank);
    struct spawn_request request;
    struct world *world = NULL;
    struct error why;
    bool valid = spawn_request_decode(&request, m->request.body);

    if (valid && !a->closed) {
        world = spawn_place(&request, a->job->plan, a->job->info, &a->ranks, parent->plan,
                            m->request.rank, &why);
        if (!world) {
            fail_at(&why, "%s cannot spawn: ", who);
            attempt_fail(a, CAUSE_START, &why);
        }
    }
    spawn_request_fini(&request);
    if (!world)
        return valid;
    trace("%s spawns world %u, of %u rank%s", who, a->worlds_made, world->size,
          plural(world->size));
    add_world_take(a, world);
    message_send(a->job->tree,
                 &(struct message){MSG_REPLY, m->world, m->host,
                                   .reply = {m->request.ticket, true, span_of(world->name)}});
    return true;
}

static void note_if_shown(struct attempt *a, const struct message *m)
{
    const struct options *o = a->job->plan->options;

    if (o->tee || !(m->type == MSG_STDOUT ? o->stdout_pattern : o->stderr_pattern))
        tail_add(&a->ranks.postmortem.shown, m->output.bytes);
}

/* 0 for a message that names none. */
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
        return true; /* it was under way when the world ended */
    if (rank_in(m) >= w->plan->size)
        return false;
    switch (m->type) {
    case MSG_STDOUT:
    case MSG_STDERR:
        output_take(a->job->output, a->job->plan, w->plan, m);
        note_if_shown(a, m);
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
        outcome_abort(&a->outcome, w, m->abort.rank, m->abort.code, m->abort.text, now(a));
        return true;
    case MSG_DESERTED:
        outcome_deserted(&a->outcome, w, m->rank, now(a));
        return true;
    case MSG_EVENT:
        send_to_hosts(a, (struct message){MSG_NOTIFY, m->world, .payload = m->payload});
        return true;
    case MSG_REQUEST:
        return m->request.kind == REQUEST_SPAWN ? take_spawn(a, w, m)
                                                : names_serve(&a->published, m, w->plan->name);
    default:
        return false;
    }
}
