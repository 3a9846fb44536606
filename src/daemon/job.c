#include "daemon/job.h"

#include <signal.h>

#include "base/procfs.h"
#include "daemon/diagnosis.h"
#include "daemon/rank_start.h"
#include "daemon/ranks.h"
#include "daemon/roll_call.h"
#include "daemon/shutdown.h"
#include "daemon/torch_server.h"
#include "doctor/host_checks.h"
#include "pmi/pmi.h"
#include "ship/receive.h"

static struct host_job *find_job(const struct local_host *host, uint32_t world)
{
    uint32_t id = job_of(world);

    return table_get(&host->jobs_by_id, BYTES_OF(id));
}

static void use_own_environment(struct job_config *config, const struct job_config *own)
{
    strv_fini(&config->env);
    strv_fini(&config->overrides);
    strv_fini(&config->exports);
    strv_add_all(&config->env, own->env.v);
    strv_add_all(&config->overrides, own->overrides.v);
    strv_add_all(&config->exports, own->exports.v);
    xreplace(&config->directory, own->directory);
}

static bool add_job(struct local_host *host, const struct message *m)
{
    struct host_job *job = NEW(struct host_job);
    struct reader r = reader_of(m->payload);

    *job = (struct host_job){.host = host, .id = job_of(m->world)};
    list_append(&host->jobs, &job->link);
    table_put(&host->jobs_by_id, BYTES_OF(job->id), job);

    bool valid = job_config_decode(&job->config, &r);
    if (job->config.shares_env) {
        strv_fini(&job->config.env);
        job->config.env = host->config.shared_env; /* borrowed */
    }
    if (valid && job->config.is_task && !host->shutting_down)
        launches_offer(&host->launch_port, job->id, &job->config, host->name);
    if (host->own_config)
        use_own_environment(&job->config, host->own_config);
    if (host->shutting_down)
        job->state = JOB_CLEAN;
    return valid;
}

static void start_world(struct host_job *job, const struct world *plan,
                        const struct local_ranks *here)
{
    struct local_host *host = job->host;
    struct host_world *w = NEW(struct host_world);

    *w = (struct host_world){
        .host = host, .job = job, .plan = plan, .node = here->node, .count = here->count};
    w->ranks = xcalloc(here->count, sizeof *w->ranks);
    for (size_t i = 0; i < here->count; i++)
        w->ranks[i] = (struct rank){.world = w, .rank = here->v[i].rank, .app = here->v[i].app};
    w->began_ticks = process_ticks_now();
    w->streams =
        (struct streams){.loop = host->loop,
                         .node = host->overlay.node,
                         .config = &job->config,
                         .world = plan,
                         .sink = job->config.is_check ? NULL : host->sink,
                         .need_care = &host->streams_need_care,
                         .lone = plan->index == 0 && plan->size == 1 && !job->config.is_task,
                         .held = job->output_paused};
    w->input = (struct stdin_feed){.loop = host->loop, .to = host->tree, .world = plan->id};
    list_append(&host->worlds, &w->link);
    table_put(&host->worlds_by_id, BYTES_OF(plan->id), w);
    job->unclean_worlds++;
    if (w->streams.sink)
        host->sink->add_world(host->sink, host->loop, plan, host->number);
    if (torch_server_start(&job->torch_server, w))
        rank_start_all(w);
}

static void add_world(struct host_job *job, struct world *plan)
{
    struct local_ranks here;

    for (size_t i = 0; i < job->nknown; i++)
        if (job->known_worlds[i]->id == plan->id)
            return;
    *PUSH(job->known_worlds, job->nknown) = world_share(plan);
    pmi_add_world(job->host->pmi, plan);
    for (size_t i = 0; plan->index && i < job->nknown; i++) {
        struct host_world *w = host_find_world(job->host, job->known_worlds[i]->id);

        if (w)
            w->streams.lone = false;
    }

    world_local_ranks(plan, job->host->number, &here);
    if (here.count && job->state == JOB_OPEN)
        start_world(job, plan, &here);
    free(here.v);
}

static void end_worlds(struct host_job *job, uint32_t world_or_job, int number)
{
    if (world_or_job == job->id && number == SIGKILL)
        receiver_keep_results(job->receiver);
    if (world_or_job == job->id && job->state == JOB_OPEN) {
        job->state = JOB_ENDING;
        job_make_due(job);
        if (job->receiver) {
            receiver_stop(job->receiver);
            timer_start(&job->receiver_deadline, job->host->loop, CLEANUP_PATIENCE_MS, NULL, NULL);
        }
    }
    for (size_t i = 0; i < job->nknown; i++) {
        struct host_world *w = host_find_world(job->host, job->known_worlds[i]->id);

        if (w && world_is_within(w->plan->id, world_or_job)) {
            world_make_due(w);
            shutdown_begin(w, number);
        }
    }
}

static void job_is_clean(void *ctx, const struct strv *notices)
{
    struct host_job *job = ctx;

    for (size_t i = 0; i < notices->count; i++)
        job_notice(job, notices->v[i]);
    job->state = JOB_CLEAN;
    if (!job->host->shutting_down)
        streams_send_end(job->host->tree, job->id);
}

static void advance_job(struct host_job *job)
{
    bool writing = job->receiver && receiver_is_busy(job->receiver);
    struct strv directories = {0};

    if (job->state != JOB_ENDING || job->unclean_worlds ||
        (writing && timer_running(&job->receiver_deadline)))
        return;
    if (job->receiver && !writing && receiver_return_results(job->receiver))
        return;
    job->state = JOB_REMOVING;
    timer_stop(&job->receiver_deadline);
    if (writing)
        job_notice(job, "the shipped files stay on a host whose file system does not answer");
    else if (job->receiver && receiver_directory(job->receiver))
        strv_add(&directories, receiver_directory(job->receiver));
    if (directories.count)
        cleanup_start_take(job->host->loop, &directories, job->host->name, job_is_clean, job);
    else
        job_is_clean(job, &directories);
}

static void free_world(struct local_host *host, uint32_t id)
{
    struct host_world *w = table_remove(&host->worlds_by_id, BYTES_OF(id));

    pmi_remove_world(host->pmi, id);
    if (!w)
        return;
    list_remove(&host->worlds, &w->link);
    if (w->is_due)
        list_remove(&host->due_worlds, &w->due_link);
    free(w->ranks);
    free(w->hwloc_xml);
    free(w->tmpdir);
    free(w->shared_memory);
    free(w);
}

/* Frees a world or a whole job. False if that is not clean yet, which is a fault of the launcher's.
 */
static bool forget(struct host_job *job, uint32_t world_or_job)
{
    struct local_host *host = job->host;
    const struct host_world *w = host_find_world(host, world_or_job);

    if (world_or_job == job->id ? job->state != JOB_CLEAN : w && w->stage != STAGE_CLEAN)
        return false;
    for (size_t i = job->nknown; i--;) {
        if (world_is_within(job->known_worlds[i]->id, world_or_job)) {
            free_world(host, job->known_worlds[i]->id);
            world_free(job->known_worlds[i]);
            job->known_worlds[i] = job->known_worlds[--job->nknown];
        }
    }
    if (world_or_job != job->id)
        return true;
    list_remove(&host->jobs, &job->link);
    if (job->is_due)
        list_remove(&host->due_jobs, &job->due_link);
    table_remove(&host->jobs_by_id, BYTES_OF(job->id));
    timer_stop(&job->roll_call_deadline);
    receiver_free(job->receiver);
    torch_server_free(job->torch_server);
    if (job->config.shares_env)
        job->config.env = (struct strv){0};
    job_config_fini(&job->config);
    free(job->known_worlds);
    free(job);
    return true;
}

static void take_files(struct host_job *job, struct span steps)
{
    struct local_host *host = job->host;

    if (job->state != JOB_OPEN && !job->receiver)
        return;
    if (!job->receiver)
        job->receiver = receiver_new(host->loop, host->tree, job->id, host->name,
                                     &host->files->dirs, job->config.tmpdir);
    receiver_take(job->receiver, steps);
}

static bool take_death(const struct host_job *job, const struct message *m)
{
    struct local_host *host = job->host;

    if (!pmi_take(host->pmi, m))
        return false;
    LIST_FOR_EACH (w, &host->worlds, struct host_world, link)
        for (const struct rank *r = w->ranks; w->plan->id == m->world && r < w->ranks + w->count;
             r++)
            if (r->child.pid && pmi_rank_wants_signal(host->pmi, m->world, r->rank) &&
                process_catches(r->child.pid, SIGUSR1))
                kill(r->child.pid, SIGUSR1);
    return true;
}

static void take_signal(struct host_job *job, struct msg_job_signal signal)
{
    if (signal.serial && signal.serial <= job->signal_serials[signal.number])
        return;
    job->signal_serials[signal.number] = signal.serial;
    LIST_FOR_EACH (w, &job->host->worlds, struct host_world, link)
        if (w->job == job)
            ranks_signal(w, signal.number);
}

static int end_signal(struct msg_end end)
{
    return end.at_once ? SIGKILL : end.signal ? end.signal : SIGTERM;
}

static bool take_for_job(struct host_job *job, const struct message *m)
{
    struct local_host *host = job->host;
    struct host_world *reader;

    switch (m->type) {
    case MSG_WORLD:
        add_world(job, node_world(host->overlay.node, m->world));
        return true;
    case MSG_SIGNAL:
        take_signal(job, m->job_signal);
        return true;
    case MSG_ROLL_CALL:
        roll_call_begin(job);
        return true;
    case MSG_END:
        end_worlds(job, m->world, end_signal(m->end));
        return true;
    case MSG_FORGET:
        return host->shutting_down || forget(job, m->world);
    case MSG_STDIN:
        if ((reader = host_find_world(host, m->world)) && reader->stage < STAGE_REMOVING)
            stdin_feed_add(&reader->input, &m->input);
        return true;
    case MSG_LEND:
    case MSG_RECLAIM:
        job->has_lent = m->type == MSG_LEND;
        return true;
    case MSG_SHIP:
        take_files(job, m->payload);
        return true;
    case MSG_NO_FETCH:
        receiver_keep_results(job->receiver);
        return true;
    case MSG_PAUSE:
        LIST_FOR_EACH (w, &host->worlds, struct host_world, link)
            if (w->job == job)
                w->streams.held = m->pause.paused;
        job->output_paused = m->pause.paused;
        return true;
    case MSG_NOTIFY:
        return pmi_take(host->pmi, m);
    case MSG_DEATH:
        return take_death(job, m);
    case MSG_QUERY:
        diagnosis_answer(job, &m->query);
        return true;
    case MSG_EXAMINE:
        return host_checks_start(&(struct checked_host){host->loop, host->tree, host->number,
                                                        host->info.cpus, host->config.ports},
                                 &job->config, m->payload);
    default:
        return false;
    }
}

bool jobs_take(struct local_host *host, const struct message *m)
{
    struct host_job *job = find_job(host, m->world);

    /* A job is announced again when it gains or regains hosts, and its data may come after it is
     * forgotten. */
    if (m->type == MSG_JOB && job)
        pmi_repeat_fetches(host->pmi);
    if (m->type == MSG_JOB)
        return job || add_job(host, m);
    return !job || take_for_job(job, m);
}

void jobs_signal(struct local_host *host, int number)
{
    LIST_FOR_EACH (w, &host->worlds, struct host_world, link)
        ranks_signal(w, number);
}

void jobs_end(struct local_host *host, int number)
{
    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        end_worlds(job, job->id, number);
}

/* Whether the job ends with this world. Ranks that have used PMI may have spawned another world, of
 * which this host has yet to hear. */
static bool is_all_of_its_job(const struct host_world *w)
{
    return w->job->config.ends_unasked && w->plan->index == 0 && !w->used_pmi;
}

void jobs_advance(struct local_host *host)
{
    LIST_FOR_EACH (w, &host->due_worlds, struct host_world, due_link) {
        if (w->stage == STAGE_RUNNING && w->exited == w->count && is_all_of_its_job(w))
            end_worlds(w->job, w->job->id, SIGTERM);
        shutdown_advance(w);
        w->is_due = w->stage != STAGE_RUNNING && w->stage < STAGE_REMOVING;
        if (!w->is_due)
            list_remove(&host->due_worlds, &w->due_link);
    }
    LIST_FOR_EACH (job, &host->due_jobs, struct host_job, due_link) {
        roll_call_advance(job);
        advance_job(job);
        job->is_due = job->owes_roll_call || job->state == JOB_ENDING;
        if (!job->is_due)
            list_remove(&host->due_jobs, &job->due_link);
    }
}

bool jobs_is_check(const struct local_host *host, uint32_t world)
{
    const struct host_job *job = find_job(host, world);

    return job && job->config.is_check;
}

void jobs_tend_streams(struct local_host *host)
{
    if (!host->streams_need_care)
        return;
    host->streams_need_care = false;
    LIST_FOR_EACH (w, &host->worlds, struct host_world, link) {
        streams_resume(&w->streams);
        diagnosis_advance(w);
        host->streams_need_care |= w->streams.paused.count > 0;
    }
}

bool jobs_are_clean(const struct local_host *host)
{
    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        if (job->state != JOB_CLEAN)
            return false;
    return true;
}

void jobs_keep_results(const struct local_host *host)
{
    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        receiver_keep_results(job->receiver);
}

bool jobs_have_shipped_files(const struct local_host *host)
{
    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        if (job->receiver)
            return true;
    return false;
}

size_t jobs_ship_backlog(const struct local_host *host)
{
    size_t backlog = 0;

    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        backlog += job->receiver ? receiver_backlog(job->receiver) : 0;
    return backlog;
}

void jobs_free(struct local_host *host)
{
    LIST_FOR_EACH (job, &host->jobs, struct host_job, link)
        forget(job, job->id);
    launches_stop(&host->launch_port);
    table_fini(&host->jobs_by_id, NULL);
    table_fini(&host->worlds_by_id, NULL);
}
