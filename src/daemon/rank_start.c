#include "daemon/rank_start.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/log.h"
#include "base/spawn.h"
#include "base/worker.h"
#include "daemon/rank_env.h"
#include "rank/affinity.h"
#include "rank/mpi_detect.h"

struct launch {
    struct program *programs; /* by app; those with no rank here stay empty */
    int8_t *links_mpi;        /* by app: 0 until it matters, then 1 or -1 */
    uint32_t facts[FACT_COUNT];
    struct host_affinity seating;
    struct buf envs[SPAWN_BATCH_MAX]; /* kept between broods, or each would map its memory anew */
    struct buf pids;
    struct timer next;
    exit_handler *exited;
};

/* What is one rank's own, while it is being started. */
struct berth {
    struct spawn how;
    struct affinity seat;
};

static bool open_descriptors(struct rank *r, int fds[4])
{
    struct ranks *all = r->crew->all;
    const struct job_config *setup = &all->host->job;
    bool reads = r->world == 0 && (setup->stdin_rank == r->rank || setup->stdin_rank == ALL_RANKS);

    return (fds[0] = reads ? feed_open(&all->feed) : all->no_input) >= 0 &&
           (fds[1] = streams_open(&all->streams, MSG_STDOUT, r->world, r->rank)) >= 0 &&
           (fds[2] = setup->merge_stderr
                         ? fds[1]
                         : streams_open(&all->streams, MSG_STDERR, r->world, r->rank)) >= 0 &&
           (fds[3] = wireup_open(&all->wireup, r->world, r->rank, &r->wire)) >= 0;
}

/* A script with no #! line goes to sh, as it would from a shell or through execvp. */
static pid_t spawn(struct spawn how)
{
    pid_t pid = process_spawn(&how);
    struct strv argv = {0};
    struct elf elf;

    if (pid >= 0 || errno != ENOEXEC)
        return pid;
    errno = ENOEXEC;
    if (!elf_read(how.path, &elf)) {
        strv_add_all(&argv, (char *[]){"sh", (char *)how.path, NULL});
        strv_add_all(&argv, how.argv + 1);
        how.path = "/bin/sh";
        how.argv = argv.v;
        pid = process_spawn(&how);
    }
    elf_fini(&elf);
    strv_fini(&argv);
    return pid;
}

static bool take_seat(struct rank *r, struct strv *env, struct affinity *seat, struct error *err)
{
    const struct local_host *host = r->crew->all->host;
    const struct host_affinity *seating = &r->crew->launch->seating;
    struct buf text = {0};

    if (!affinity_assign(seating, (uint32_t)(r - r->crew->ranks),
                         world_pin(r->crew->world, r->rank), seat, env, err))
        return fail_at(err, "cannot place %s on %s: ", rank_name(r->world, r->rank), host->name);
    if (host->job.binding.report) {
        affinity_describe(seating, seat, env, &text);
        notice("%s on %s %s", rank_name(r->world, r->rank), host->name, buf_string(&text));
        buf_fini(&text);
    }
    return true;
}

static bool cannot_start(const struct rank *r, struct error *err)
{
    program_explain(&r->crew->launch->programs[r->app], r->crew->all->host->name, errno, err);
    return false;
}

/* B needs berth_fini even after a failure. */
static bool berth_init(struct berth *b, struct rank *r, struct buf *env, struct error *err)
{
    const struct local_host *host = r->crew->all->host;
    struct launch *launch = r->crew->launch;
    struct program *p = &launch->programs[r->app];

    b->how = (struct spawn){SPAWN_RANK,
                            p->path,
                            p->argv.v,
                            .fds = {-1, -1, -1, -1},
                            .directory = p->directory,
                            .hold = host->job.hold && r->world == 0};
    launch->facts[FACT_RANK] = r->rank;
    launch->facts[FACT_LOCAL_RANK] = (uint32_t)(r - r->crew->ranks);
    rank_env_fill(&p->env, launch->facts);
    if (!program_check(p, host->name, err) || !take_seat(r, &p->env.env, &b->seat, err))
        return false;
    if (host->cargo && strncmp(p->directory, host->cargo, strlen(host->cargo)) == 0)
        host->scratch->has_results = true;
    b->how.envp = strv_pack(&p->env.env, env);
    b->how.cpus = b->seat.bound ? b->seat.cpus.words : NULL;
    b->how.cpus_size = sizeof b->seat.cpus;
    return open_descriptors(r, b->how.fds) || cannot_start(r, err);
}

static void berth_fini(struct berth *b, const struct ranks *all)
{
    const int *fds = b->how.fds;

    for (int i = 0; i < 4; i++)
        if (fds[i] >= 0 && fds[i] != all->no_input && (i != 2 || fds[2] != fds[1]))
            close(fds[i]);
}

static void enrol(struct rank *r, pid_t pid)
{
    struct launch *launch = r->crew->launch;

    r->child = (struct child){pid, launch->exited, r};
    r->group = pid;
    child_watch(&r->child, r->crew->all->host->loop);
    r->crew->all->running++;
    buf_u32(&launch->pids, r->rank);
    buf_u32(&launch->pids, (uint32_t)pid);
}

static bool spawn_alone(struct rank *r, const struct berth *b, struct error *err)
{
    pid_t pid = spawn(b->how);

    if (pid < 0)
        return cannot_start(r, err);
    enrol(r, pid);
    return true;
}

static bool start_one(struct rank *r, struct error *err)
{
    struct berth berth;
    bool started =
        berth_init(&berth, r, &r->crew->launch->envs[0], err) && spawn_alone(r, &berth, err);

    berth_fini(&berth, r->crew->all);
    return started;
}

static bool start_brood(struct rank *ranks, struct spawn_batch *brood, struct error *err)
{
    struct buf *envs = ranks->crew->launch->envs;
    struct berth berths[SPAWN_BATCH_MAX];
    pid_t pids[SPAWN_BATCH_MAX];
    bool valid = true;
    size_t count = 0;

    for (; valid && count < SPAWN_BATCH_MAX; count++)
        if ((valid = berth_init(&berths[count], &ranks[count], &envs[count], err)))
            spawn_batch_add(brood, &berths[count].how);
    spawn_batch_close(brood, pids);
    for (size_t i = 0; i < count; i++) {
        if (i < brood->count && pids[i] >= 0)
            enrol(&ranks[i], pids[i]);
        else
            valid = valid && spawn_alone(&ranks[i], &berths[i], err);
        berth_fini(&berths[i], ranks->crew->all);
    }
    return valid;
}

static bool start_batch(struct crew *crew, struct error *err)
{
    const struct job_config *setup = &crew->all->host->job;
    size_t count = MIN(crew->count - crew->started, SPAWN_BATCH_MAX);
    struct rank *ranks = crew->ranks + crew->started;
    struct spawn_batch brood;
    bool valid = true;

    crew->started += count;
    /* A wrapper may be valgrind, which cannot follow a brood. */
    if (count == SPAWN_BATCH_MAX && !setup->hold && !crew->all->host->setup.daemon_wrapper.count &&
        spawn_batch_open(&brood))
        return start_brood(ranks, &brood, err);
    for (size_t i = 0; valid && i < count; i++)
        valid = start_one(&ranks[i], err);
    return valid;
}

/* One batch a turn, so that the first ranks are served while the last are started. */
static void start_some(void *ctx)
{
    struct crew *crew = ctx;
    struct local_host *host = crew->all->host;
    struct launch *launch = crew->launch;
    struct error err;

    if (crew->all->closed)
        return;
    if (!start_batch(crew, &err)) {
        relay_fail(&host->relay, LOSS_NONE, &err);
        return;
    }
    if (crew->started < crew->count) {
        timer_start(&launch->next, host->loop, 0, start_some, crew);
        return;
    }
    relay_send(&host->relay, MSG_STARTED, &launch->pids);
    host_affinity_fini(&launch->seating);
    for (size_t i = 0; i < SPAWN_BATCH_MAX; i++)
        buf_fini(&launch->envs[i]);
    if (crew->world->id == 0)
        feed_complete(&crew->all->feed);
}

static void locate(void *ctx)
{
    const struct crew *crew = ctx;

    for (size_t app = 0; app < crew->world->apps.count; app++)
        if (crew->launch->programs[app].argv.count)
            program_locate(&crew->launch->programs[app]);
}

/* A host that joined runs its own command line, unless the launcher has shipped one. */
static const struct app *app_here(const struct local_host *host, const struct world *world,
                                  uint32_t index)
{
    bool own = host->own_apps && world->id == 0 && index < host->own_apps->count && !host->cargo;

    return own ? &host->own_apps->v[index] : &world->apps.v[index];
}

static bool prepare(struct crew *crew, uint32_t node, struct error *err)
{
    struct ranks *all = crew->all;
    const struct world *world = crew->world;
    struct launch *launch = crew->launch = NEW(struct launch);
    size_t busy = all->running + crew->count;
    struct cpus allowed;

    cpus_allowed(&allowed);

    bool crowded = busy > 1 && (busy > cpus_count(&allowed) || busy > cpu_quota(""));
    *launch = (struct launch){
        xcalloc(world->apps.count, sizeof *launch->programs), xcalloc(world->apps.count, 1),
        .facts = {0, world->size, 0, (uint32_t)crew->count, node, world->nodes}};
    for (const struct rank *r = crew->ranks; r < crew->ranks + crew->count; r++) {
        struct program *p = &launch->programs[r->app];

        if (p->argv.count)
            continue;
        program_init(p, all->host, app_here(all->host, world, r->app));
        briefing_add(&all->wireup, world, crowded, &p->env.env);
        rank_env_prepare(&p->env, launch->facts, true);
    }
    buf_u32(&launch->pids, world->id);

    const struct strv *env = &launch->programs[crew->ranks[0].app].env.env;
    return host_affinity_init(&launch->seating, "", &allowed, &all->host->job.binding, world->npins,
                              (uint32_t)crew->count, env, err) ||
           fail_at(err, "cannot place the ranks on %s: ", all->host->name);
}

void start_crew(struct crew *crew, uint32_t node, exit_handler *exited)
{
    struct local_host *host = crew->all->host;
    struct error err;

    if (!prepare(crew, node, &err)) {
        relay_fail(&host->relay, LOSS_NONE, &err);
        return;
    }
    crew->launch->exited = exited;
    worker_run(host->loop, locate, start_some, crew);
}

bool start_links_mpi(const struct rank *r)
{
    struct launch *launch = r->crew->launch;

    if (!launch->links_mpi[r->app])
        launch->links_mpi[r->app] = program_links_mpi(&launch->programs[r->app]) ? 1 : -1;
    return launch->links_mpi[r->app] > 0;
}
