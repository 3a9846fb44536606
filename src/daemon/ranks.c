#include "daemon/ranks.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/log.h"
#include "base/process.h"
#include "base/worker.h"
#include "daemon/briefing.h"
#include "daemon/solo.h"
#include "rank/seat.h"

enum { STARTS_PER_TURN = 32 }; /* so that the first ranks are served while the last are started */

struct launch {
    struct program *programs; /* by app; those with no rank here stay empty */
    int8_t *links_mpi;        /* by app: 0 until it matters, then 1 or -1 */
    uint32_t facts[FACT_COUNT];
    struct seating seating;
    struct buf pids;
    struct timer next;
};

void ranks_init(struct ranks *all, struct local_host *host)
{
    *all = (struct ranks){.host = host, .no_input = process_empty_input()};
    all->streams.host = host;
    all->feed.loop = host->loop;
    wireup_init(&all->wireup, host, &all->streams);
}

static uint64_t microseconds(struct timeval t)
{
    return (uint64_t)t.tv_sec * 1000000 + (uint64_t)t.tv_usec;
}

static bool links_mpi(const struct rank *r)
{
    struct launch *launch = r->crew->launch;

    if (!launch->links_mpi[r->app])
        launch->links_mpi[r->app] = solo_links_mpi(&launch->programs[r->app]) ? 1 : -1;
    return launch->links_mpi[r->app] > 0;
}

static void exited(void *ctx, int status, const struct rusage *usage)
{
    struct rank *r = ctx;
    struct ranks *all = r->crew->all;
    struct rank_exit e = {r->world,
                          r->rank,
                          (uint32_t)status,
                          r->provoked ? EXIT_PROVOKED : 0,
                          microseconds(usage->ru_utime) + microseconds(usage->ru_stime),
                          (uint64_t)usage->ru_maxrss * 1024};
    struct buf body = {0};

    wireup_catch_up(&r->wire); /* its abort comes before its exit */

    enum pmi_phase phase = pmi_rank_phase(all->wireup.pmi, r->world, r->rank);
    if (phase != PHASE_ABSENT)
        e.flags |= EXIT_JOINED | (phase == PHASE_FINALIZED ? EXIT_FINALIZED : 0);
    else if (!r->provoked && links_mpi(r))
        e.flags |= EXIT_LINKS_MPI;
    all->running--;
    rank_exit_encode(&e, &body);
    relay_send(&all->host->relay, MSG_EXIT, &body);
    pmi_rank_exited(all->wireup.pmi, r->world, r->rank);
}

static bool open_descriptors(struct rank *r, int fds[4])
{
    struct ranks *all = r->crew->all;
    const struct setup *setup = &all->host->setup;
    bool reads = r->world == 0 && (setup->stdin_rank == r->rank || setup->stdin_rank == ALL_RANKS);

    return (fds[0] = reads ? feed_open(&all->feed) : all->no_input) >= 0 &&
           (fds[1] = streams_open(&all->streams, MSG_STDOUT, r->world, r->rank)) >= 0 &&
           (fds[2] = setup->merge_stderr
                         ? fds[1]
                         : streams_open(&all->streams, MSG_STDERR, r->world, r->rank)) >= 0 &&
           (fds[3] = wireup_open(&all->wireup, r->world, r->rank, &r->wire)) >= 0;
}

static void close_descriptors(const struct ranks *all, const int fds[4])
{
    for (int i = 0; i < 4; i++)
        if (fds[i] >= 0 && fds[i] != all->no_input && (i != 2 || fds[2] != fds[1]))
            close(fds[i]);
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

static bool take_seat(struct rank *r, struct strv *env, struct seat *seat, struct error *err)
{
    const struct local_host *host = r->crew->all->host;
    const struct seating *seating = &r->crew->launch->seating;
    struct buf text = {0};

    if (!seating_place(seating, (uint32_t)(r - r->crew->ranks), world_pin(r->crew->world, r->rank),
                       seat, env, err))
        return fail_at(err, "cannot place %s on %s: ", rank_name(r->world, r->rank), host->name);
    if (host->setup.binding.report) {
        seat_describe(seating, seat, env, &text);
        notice("%s on %s %s", rank_name(r->world, r->rank), host->name, buf_string(&text));
        buf_fini(&text);
    }
    return true;
}

static bool start(struct rank *r, struct error *err)
{
    struct ranks *all = r->crew->all;
    struct launch *launch = r->crew->launch;
    struct program *p = &launch->programs[r->app];
    struct seat seat;

    launch->facts[FACT_RANK] = r->rank;
    launch->facts[FACT_LOCAL_RANK] = (uint32_t)(r - r->crew->ranks);
    rank_env_fill(&p->env, launch->facts);
    if (!program_check(p, all->host->name, err) || !take_seat(r, &p->env.env, &seat, err))
        return false;

    struct spawn how = {SPAWN_RANK,
                        p->path,
                        p->argv.v,
                        p->env.env.v,
                        {-1, -1, -1, -1},
                        p->directory,
                        seat.bound ? seat.cpus.words : NULL,
                        sizeof seat.cpus,
                        all->host->setup.hold && r->world == 0};
    pid_t pid = open_descriptors(r, how.fds) ? spawn(how) : -1;
    if (pid < 0)
        program_explain(p, all->host->name, errno, err);
    close_descriptors(all, how.fds);
    if (pid < 0)
        return false;

    r->child = (struct child){pid, exited, r};
    r->group = pid;
    child_watch(&r->child, all->host->loop);
    all->running++;
    buf_u32(&launch->pids, r->rank);
    buf_u32(&launch->pids, (uint32_t)pid);
    return true;
}

static void start_some(void *ctx)
{
    struct crew *crew = ctx;
    struct local_host *host = crew->all->host;
    struct launch *launch = crew->launch;
    struct error err;

    for (int i = 0; i < STARTS_PER_TURN && crew->started < crew->count; i++) {
        if (crew->all->closed)
            return;
        if (!start(&crew->ranks[crew->started], &err)) {
            relay_fail(&host->relay, LOSS_NONE, &err);
            return;
        }
        crew->started++;
    }
    if (crew->started < crew->count) {
        timer_start(&launch->next, host->loop, 0, start_some, crew);
        return;
    }
    relay_send(&host->relay, MSG_STARTED, &launch->pids);
    seating_fini(&launch->seating);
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
    return seating_init(&launch->seating, "", &allowed, &all->host->setup.binding, world->npins,
                        (uint32_t)crew->count, env, err) ||
           fail_at(err, "cannot place the ranks on %s: ", all->host->name);
}

void ranks_start(struct ranks *all, const struct world *world)
{
    struct crew *crew = NEW(struct crew);
    struct local_ranks here;
    struct error err;

    wireup_add_world(&all->wireup, world);
    all->streams.lone = world->id == 0 && world->size == 1;
    world_local_ranks(world, all->host->number, &here);
    *crew =
        (struct crew){all, world, xcalloc(here.count, sizeof *crew->ranks), .count = here.count};
    *PUSH(all->crews, all->ncrews) = crew;
    for (size_t i = 0; i < here.count; i++)
        crew->ranks[i] = (struct rank){crew, world->id, here.v[i].rank, .app = here.v[i].app};
    free(here.v);

    if (crew->count == 0 && world->id == 0)
        feed_complete(&all->feed);
    if (crew->count == 0 || all->closed)
        return;
    if (prepare(crew, here.node, &err))
        worker_run(all->host->loop, locate, start_some, crew);
    else
        relay_fail(&all->host->relay, LOSS_NONE, &err);
}

static void each_running(struct ranks *all, void (*visit)(struct rank *r, int number), int number)
{
    for (size_t i = 0; all->running && i < all->ncrews; i++)
        for (struct rank *r = all->crews[i]->ranks;
             r < all->crews[i]->ranks + all->crews[i]->started; r++)
            if (r->child.pid)
                visit(r, number);
}

static void send_signal(struct rank *r, int number)
{
    /* SIGUSR1 is for the program; it would kill the helpers that it runs. */
    if (number == SIGUSR1 || number == SIGUSR2 || getpgid(r->child.pid) != r->group)
        kill(r->child.pid, number);
    if (number != SIGUSR1 && number != SIGUSR2)
        kill(-r->group, number);
}

void ranks_signal(struct ranks *all, int number)
{
    each_running(all, send_signal, number);
}

/* One that is already on its way out may be the true first cause, with its exit still to come. */
static void provoke(struct rank *r, int number)
{
    struct process_stat now;

    r->provoked |= !(process_stat(r->child.pid, &now) && (now.exiting || now.state == 'Z'));
}

void ranks_end(struct ranks *all, int number)
{
    all->closed = true;
    each_running(all, provoke, number);
    ranks_signal(all, number);
    ranks_signal(all, SIGCONT);
}

bool ranks_linger(const struct ranks *all)
{
    for (size_t i = 0; i < all->ncrews; i++)
        for (size_t j = 0; j < all->crews[i]->started; j++)
            if (all->crews[i]->ranks[j].provoked && kill(-all->crews[i]->ranks[j].group, 0) == 0)
                return true;
    return false;
}
