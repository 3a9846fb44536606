#include "launcher/inbox.h"

#include "base/env.h"
#include "base/text.h"
#include "doctor/coordinator.h"
#include "plan/place.h"
#include "status/collect.h"

static uint64_t now(const struct run *run)
{
    return loop_now(run->job->loop);
}

void inbox_reply(void *ctx, struct span message)
{
    node_send(((struct run *)ctx)->relay.node, MSG_REPLY, message, NO_BYTES);
}

void inbox_add_world_take(struct run *run, struct world *world)
{
    roster_add_world(&run->roster, world);
    output_add_world(&run->job->output, &run->roster, world->id);
    node_add_world_take(run->relay.node, world);
}

static uint32_t read_host(const struct run *run, struct reader *r)
{
    uint32_t host = reader_u32(r);

    reader_require(r, host < run->names.count);
    return r->failed ? 0 : host;
}

/* A host has done what this stage asks of it. */
static bool mark_ready(struct run *run, enum run_stage stage, struct reader *r, uint32_t host)
{
    if (!reader_done(r) || run->stage != stage)
        return reader_done(r);
    if (run->states[host] != HOST_AWAITED)
        return false;
    run->states[host] = HOST_READY;
    run->awaited--;
    return true;
}

static bool take_host_up(struct run *run, struct reader *r)
{
    uint32_t host = read_host(run, r);

    if (r->failed || run->facts[host].cpus)
        return false;
    host_info_decode(&run->facts[host], r);
    return mark_ready(run, RUN_LAUNCH, r, host);
}

static bool take_hand_back(struct run *run, struct reader *r)
{
    uint32_t first = reader_u32(r), end = reader_u32(r), spent_ms = reader_u32(r);
    uint32_t patience_ms = run->job->options->launch_ms;

    if (!reader_done(r) || first >= end || end > run->names.count)
        return false;
    /* Only the first of them has had any of its time. */
    for (uint32_t host = first; host < end; host++)
        relay_log_in(&run->relay, host, 1,
                     host == first ? patience_ms - MIN(spent_ms, patience_ms / 2) : patience_ms);
    return true;
}

static bool take_exit(struct run *run, struct reader *r)
{
    struct rank_exit e;

    if (!rank_exit_decode(&e, r) || !roster_note_exit(&run->roster, &e))
        return false;
    if (run->job->options->show_exit_codes)
        notice("%s %s", roster_name(&run->roster, e.world, e.rank),
               describe_wait_status((int)e.wait_status));
    else if (run->job->options->verbose)
        trace("%s %s", roster_name(&run->roster, e.world, e.rank),
              describe_wait_status((int)e.wait_status));
    outcome_exit(&run->outcome, &e, now(run));
    return true;
}

static bool take_culprit(struct run *run, enum message type, struct reader *r)
{
    uint32_t world = reader_u32(r), rank = reader_u32(r);
    uint32_t code = type == MSG_ABORT ? reader_u32(r) : 0;

    if (r->failed || !roster_find(&run->roster, world, rank))
        return false;
    if (type == MSG_ABORT)
        outcome_abort(&run->outcome, world, rank, code, r->rest, now(run));
    else
        outcome_deserted(&run->outcome, world, rank, now(run));
    return true;
}

static bool take_failure(struct run *run, struct reader *r)
{
    uint8_t loss = reader_u8(r);
    struct error why;

    error_decode(&why, r);
    if (!reader_done(r) || loss > LOSS_CUT_OFF || why.status == 0)
        return false;
    outcome_lose(&run->outcome, loss, &why, now(run));
    return true;
}

static bool take_note(struct run *run, struct reader *r)
{
    uint32_t host = read_host(run, r);
    enum log_level level = reader_u8(r) ? LOG_NOTICE : LOG_TRACE;
    char *text = reader_text(r);

    if (reader_done(r))
        output_log(&run->job->output, level, run->names.v[host], text);
    free(text);
    return reader_done(r);
}

/* A child starts as its parent did, except where the spawn says otherwise. */
static void inherit(struct apps *apps, const struct world *parents, uint32_t rank)
{
    const struct app *parent = parents->apps.v;

    for (; rank >= parent->count; parent++)
        rank -= parent->count;
    for (struct app *app = apps->v; app < apps->v + apps->count; app++) {
        struct strv env = {0};

        strv_add_all(&env, parent->env.v);
        env_put_all(&env, &app->env);
        strv_fini(&app->env);
        app->env = env;
        app->exports = parent->exports;
        xreplace(&app->inherit, parent->inherit);
        if (!app->directory)
            xreplace(&app->directory, parent->directory);
    }
}

static void spawn(struct run *run, const struct request *q, struct apps *apps, struct strv *preput)
{
    const struct roster *roster = &run->roster;
    struct world *world = NULL;
    struct buf reply = {0};
    struct error why;

    inherit(apps, roster->worlds[q->world].plan, q->rank);
    if (roster->nworlds == MAX_WORLDS)
        fail(&why, "there have been more worlds than the limit of %d", MAX_WORLDS);
    else
        world = place_spawned_world(run->job->plan, run->facts, roster->busy,
                                    roster->worlds[0].plan, (uint32_t)roster->nworlds, apps, &why);
    /* Not every library survives being told that a spawn failed, so the job ends here. */
    if (!world) {
        fail_at(&why, "%s cannot spawn: ", roster_name(roster, q->world, q->rank));
        run_fail(run, CAUSE_START, &why);
        return;
    }
    trace("%s spawns world %u, of %u rank%s", roster_name(roster, q->world, q->rank), world->id,
          world->size, plural(world->size));
    world->parent_world = q->world;
    world->parent_rank = q->rank;
    world->preput = *preput;
    *preput = (struct strv){0};
    inbox_add_world_take(run, world);
    request_start_reply(q, true, &reply);
    buf_u32(&reply, world->id);
    relay_send(&run->relay, MSG_REPLY, &reply);
}

static bool take_request(struct run *run, struct reader *r)
{
    struct request q;

    if (!request_decode(&q, r) || !roster_find(&run->roster, q.world, q.rank))
        return false;
    if (q.kind != REQUEST_SPAWN)
        return names_serve(&run->published, &q);

    struct reader body = reader_of(q.body);
    struct apps apps = {0};
    struct strv preput = {0};
    apps_decode(&apps, &body);
    strv_decode(&preput, &body);
    reader_require(&body, preput.count % 2 == 0);
    if (reader_done(&body) && run->stage == RUN_RANKS)
        spawn(run, &q, &apps, &preput);
    apps_fini(&apps);
    strv_fini(&preput);
    return reader_done(&body);
}

bool inbox_deliver(void *ctx, enum message type, struct reader *r)
{
    struct run *run = ctx;

    switch (type) {
    case MSG_STDOUT:
    case MSG_STDERR:
        return output_take(&run->job->output, &run->roster, type, r);
    case MSG_EXIT:
        return take_exit(run, r);
    case MSG_STARTED:
        return roster_note_started(&run->roster, r);
    case MSG_HOST_UP:
        return take_host_up(run, r);
    case MSG_HAND_BACK:
        return take_hand_back(run, r);
    case MSG_SHIPPED:
        return mark_ready(run, RUN_SHIP, r, read_host(run, r));
    case MSG_ABORT:
    case MSG_DESERTED:
        return take_culprit(run, type, r);
    case MSG_FAIL:
        return take_failure(run, r);
    case MSG_NOTE:
        return take_note(run, r);
    case MSG_REQUEST:
        return take_request(run, r);
    case MSG_STATUS:
        return survey_take_answer(run, r);
    case MSG_FINDINGS:
    case MSG_PROBED:
        return run->doctor && doctor_take(run->doctor, type, read_host(run, r), r);
    default:
        return false;
    }
}
