#include "daemon/rank_start.h"

#include <unistd.h>

#include "base/env.h"
#include "base/stall.h"
#include "daemon/heartbeat.h"
#include "daemon/rank_env.h"
#include "daemon/rank_exit.h"
#include "daemon/rank_prepare.h"
#include "daemon/rank_spawn.h"
#include "daemon/ranks.h"
#include "daemon/readings.h"
#include "placement/networks.h"
#include "rank/affinity.h"
#include "rank/crash.h"
#include "rank/hwloc_xml.h"
#include "rank/mpi_detect.h"
#include "rank/steering.h"
#include "ship/receive.h"
#include "ship/received.h"

enum { RANKS_TO_SHARE_TOPOLOGY = 8 }; /* fewer ranks read the topology as fast themselves */

/* Frees everything but the affinity, which tells later worlds what these ranks hold. */
static void starter_finish(struct starter *s)
{
    if (s->finished)
        return;
    s->finished = true;
    timer_stop(&s->deadline);
    for (size_t i = 0; i < BATCHES; i++)
        batch_fini(&s->batches[i]);
    strv_fini(&s->debug_command);
    program_fini(&s->program);
    buf_fini(&s->pids);
    free(s->hwloc_xml);
    free(s->job_directory);
    free(s->networks.v);
}

static void starter_free(struct starter *s)
{
    if (s->world)
        s->world->starter = NULL;
    starter_finish(s);
    host_affinity_fini(&s->affinity);
    free(s);
}

static void give_up(struct starter *s, const struct error *why)
{
    if (!s->failed)
        world_fail(s->world, why);
    s->failed = true;
    if (!s->spawning)
        starter_free(s);
}

/* A worker or a child is still using the starter, which so stays until the step ends, if ever. */
static void step_is_late(void *ctx)
{
    struct starter *s = ctx;
    const struct host_world *w = s->world;
    struct buf path = {0};
    struct error why;

    if (s->failed || w->stage != STAGE_RUNNING)
        return;
    s->failed = true;
    if (s->spawning) /* a child is in chdir or exec */
        buf_printf(&path, "%s or %s", s->program.path, s->program.directory);
    else if (!stall_find(s->locator, &path))
        buf_puts(&path, "the program or its libraries");
    stall_explain(w->host->name, buf_string(&path), w->host->config.launch_ms, &why);
    world_fail(w, &why);
    buf_fini(&path);
}

/* Call this whenever the start has made progress. */
static void renew_deadline(struct starter *s)
{
    if (s->world && s->world->host->config.launch_ms)
        timer_start(&s->deadline, s->loop, s->world->host->config.launch_ms, step_is_late, s);
}

static void start_next(void *ctx);

static void warn(const struct host_world *w, struct error *why)
{
    fail_at(why, "on %s, ", w->host->name);
    job_notice(w->job, why->cause);
}

static void watch_batch(struct starter *s, const struct batch *b)
{
    struct host_world *w = s->world;
    struct rank *ranks = &w->ranks[b->first];

    for (size_t i = 0; i < b->count; i++) {
        pid_t pid = b->ranks[i].slot.pid;

        if (b->ranks[i].slot.error)
            continue;
        rank_watch(&ranks[i], pid);
        ranks[i].provoked = w->stage != STAGE_RUNNING;
        rank_pid_encode((struct rank_pid){ranks[i].rank, (uint32_t)pid}, &s->pids);
    }
    children_settle(s->loop, b->expectation);
    for (size_t i = 0; i < b->count; i++)
        rank_catch_up(&ranks[i]);
}

static bool check_batch(struct starter *s, const struct batch *b, struct error *err)
{
    for (const struct starting_rank *r = b->ranks; r < b->ranks + b->count; r++) {
        if (r->memory_error && !s->warned_of_memory) {
            fail(err, "ignoring the memory binding, which the kernel refuses: %s",
                 explain(r->memory_error));
            warn(s->world, err);
            s->warned_of_memory = true;
        }
        if (r->slot.error) {
            rank_prepare_explain(s, r->slot.error, err);
            return false;
        }
    }
    return true;
}

static void spawned(void *ctx)
{
    struct batch *b = ctx;
    struct starter *s = b->starter;
    struct error err;

    if (s->world)
        watch_batch(s, b);
    else
        children_settle(s->loop, b->expectation);

    bool started = !s->world || check_batch(s, b, &err);
    batch_release(b);
    if (started)
        start_next(s);
    else
        give_up(s, &err);
}

static void start_batch(struct starter *s)
{
    struct batch *b = s->batches;
    struct error err;

    if (s->next == 0)
        xreplace(&s->world->hwloc_xml, s->hwloc_xml);
    if (s->library == MPI_CRAY && s->world->ranks[s->next].rank == 0)
        job_notice(s->world->job, "the program links Cray MPICH, whose ranks can meet only under "
                                  "srun or PALS's own mpiexec");
    while (b->count)
        b++;
    if (batch_spawn(b, s, spawned, &err))
        start_next(s);
    else
        give_up(s, &err);
}

static void locate(void *ctx)
{
    struct starter *s = ctx;

    s->locator = gettid();
    host_files_remove_abandoned(s->files);
    program_locate(&s->program);
    if (s->job_directory)
        received_keep_results(s->job_directory);
    s->library = s->program.path ? program_mpi_library(&s->program) : MPI_NONE;
    if (s->threads)
        env_set_number(&s->program.guesses, "OMP_NUM_THREADS", s->threads);
    steering_apply(&s->program, s->library, &s->networks);
    if (s->shares_topology && s->library == MPI_OPEN_MPI)
        s->hwloc_xml = hwloc_xml(&s->program);
}

/* A host that joined runs its own command line. Returns the program there that corresponds to
 * program NUMBER of W, or else the launcher's. */
static const struct app *own_program(const struct host_world *w, uint32_t number)
{
    const struct apps *own = w->host->own_apps;
    uint32_t seen = 0;

    if (own && !w->job->config.is_check && !w->plan->parent_name)
        for (const struct app *app = own->v; app < own->v + own->count; app++)
            if (app->is_helper == world_is_helpers(w->plan) && seen++ == number)
                return app;
    return &w->plan->apps.v[number];
}

static void load_program(struct starter *s)
{
    const struct host_world *w = s->world;
    char *shipped = s->job_directory ? xformat("%s/" SHIP_SUBDIRECTORY, s->job_directory) : NULL;

    s->app = w->ranks[s->next].app;
    program_fini(&s->program);
    program_init(&s->program, &w->job->config,
                 shipped ? &w->plan->apps.v[s->app] : own_program(w, s->app), shipped);
    s->program.follows_another = s->app > 0 && w->plan->index == 0;
    if (!s->networks.count)
        networks_choose(&w->host->info, &w->plan->good, &w->plan->bad, w->job->config.net,
                        &s->networks);
    rank_env_add_world(w, s->crowded, &s->program);
    s->program.env.varies = world_binding(w)->gpus || w->heartbeat;
    s->names_error_files = !env_get(&s->program.env.env, ERROR_FILE_VARIABLE);
    rank_env_prepare(&s->program.env, s->facts, true);
    free(shipped);
}

static void start_next(void *ctx)
{
    struct starter *s = ctx;
    struct host_world *w = s->world;
    struct error err;
    bool stopped = !w || w->stage != STAGE_RUNNING || s->failed;
    bool more_of_program = !stopped && s->next < w->count && w->ranks[s->next].app == s->app;

    renew_deadline(s);
    if (s->spawning == BATCHES || (s->spawning && !more_of_program))
        return;
    if (stopped) {
        starter_free(s);
    } else if (s->next == w->count) {
        if (!w->job->config.is_task)
            message_send(w->host->tree, &(struct message){MSG_STARTED, w->plan->id,
                                                          .payload = buf_span(&s->pids)});
        stdin_feed_complete(&w->input);
        if (host_affinity_holds_any(&s->affinity))
            starter_finish(s);
        else
            starter_free(s);
    } else if (!more_of_program) {
        load_program(s);
        brief_call(&s->world->host->starts, s->loop, locate, start_next, s);
    } else if (program_check(&s->program, w->host->name, &err)) {
        start_batch(s);
    } else {
        give_up(s, &err);
    }
}

/* Avoids the CPUs and GPUs of other worlds' ranks, whether running or about to start. */
static void avoid_other_worlds(struct starter *s)
{
    struct taken taken = {0};

    LIST_FOR_EACH (w, &s->world->host->worlds, struct host_world, link) {
        /* A task has lent what it holds to the launches inside tasks. */
        bool has_lent = w->job->has_lent && !s->world->job->config.is_task;
        const struct starter *other = has_lent ? NULL : w->starter;

        for (uint32_t i = 0; other && other != s && i < w->count; i++)
            if (w->ranks[i].child.pid || i >= other->next || other->spawning)
                taken_add(&taken, &other->affinity, i, world_pin(w->plan, w->ranks[i].rank));
    }
    if (taken.ranks)
        host_affinity_avoid(&s->affinity, &taken);
    taken_fini(&taken);
}

/* Warns of a binding that looks like a mistake, and works out each rank's thread count. */
static void review_affinity(struct starter *s, const struct cpus *allowed)
{
    const struct host_world *w = s->world;
    const char **pins = w->plan->npins ? xcalloc(w->count, sizeof *pins) : NULL;
    struct error why;

    for (size_t i = 0; pins && i < w->count; i++)
        pins[i] = world_pin(w->plan, w->ranks[i].rank);
    if (host_affinity_holds_any(&s->affinity) && !host_affinity_check(&s->affinity, pins, &why))
        warn(w, &why);
    s->threads = rank_env_threads(w, &s->affinity, pins, allowed);
    free(pins);
}

void rank_start_all(struct host_world *w)
{
    struct local_host *host = w->host;
    struct starter *s = w->starter = NEW(struct starter);
    size_t busy = host->running + w->count;
    struct cpus allowed;
    struct error err;

    cpus_allowed(&allowed);
    *s = (struct starter){
        .world = w,
        .loop = host->loop,
        .no_input = host->no_input,
        .files = host->files,
        .facts = {0, w->plan->size, 0, (uint32_t)w->count, w->node, w->plan->nodes}};
    s->crowded = busy > 1 && (busy > cpus_count(&allowed) || busy > recent_cpu_quota(host));
    s->shares_topology = w->count >= RANKS_TO_SHARE_TOPOLOGY && w->plan->apps.count == 1;
    s->limits = w->job->config.limits;
    if (w->job->receiver)
        xreplace(&s->job_directory, receiver_directory(w->job->receiver));
    w->shared_memory = tmpdir_make_in_memory(&host->files->dirs);
    heartbeat_start(w);

    load_program(s);
    if (host_affinity_init(&s->affinity, "", &allowed, world_binding(w), w->plan->npins,
                           (uint32_t)w->count, &s->program.env.env, &err)) {
        if (host_affinity_holds_any(&s->affinity))
            avoid_other_worlds(s);
        review_affinity(s, &allowed);
        renew_deadline(s);
        brief_call(&s->world->host->starts, s->loop, locate, start_next, s);
        w->oom_kills = recent_oom_kills(host); /* while the worker is busy */
        return;
    }
    fail_at(&err, "cannot place the ranks on %s: ", host->name);
    give_up(s, &err);
}

bool rank_start_is_spawning(const struct host_world *w)
{
    return w->starter && w->starter->spawning;
}

void rank_start_abandon(struct host_world *w)
{
    if (w->starter)
        timer_stop(&w->starter->deadline);
    if (w->starter && w->starter->finished)
        starter_free(w->starter);
    else if (w->starter)
        w->starter->world = NULL;
    w->starter = NULL;
}

bool rank_start_locality(const struct host_world *w, uint32_t local_rank, struct buf *locality,
                         struct buf *cpus)
{
    const char *pin = world_pin(w->plan, w->ranks[local_rank].rank);
    struct affinity own;
    struct error ignored; /* the rank's start reports it */

    if (!w->starter ||
        !affinity_assign(&w->starter->affinity, local_rank, pin, &own, NULL, &ignored) ||
        !own.bound)
        return false;
    topology_locality(&w->starter->affinity.granted, &own.cpus, locality);
    cpus_format(&own.cpus, cpus);
    return true;
}
