#include "daemon/ranks.h"

#include <signal.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/spawn.h"
#include "daemon/rank_start.h"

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
    else if (!r->provoked && start_links_mpi(r))
        e.flags |= EXIT_LINKS_MPI;
    all->running--;
    rank_exit_encode(&e, &body);
    relay_send(&all->host->relay, MSG_EXIT, &body);
    pmi_rank_exited(all->wireup.pmi, r->world, r->rank);
}

void ranks_start(struct ranks *all, const struct world *world)
{
    struct crew *crew = NEW(struct crew);
    struct local_ranks here;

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
    if (crew->count && !all->closed)
        start_crew(crew, here.node, exited);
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

static bool is_in_a_ranks_group(void *ctx, pid_t pid)
{
    const struct ranks *all = ctx;
    pid_t group = getpgid(pid);

    for (size_t i = 0; i < all->ncrews; i++)
        for (size_t j = 0; j < all->crews[i]->started; j++)
            if (all->crews[i]->ranks[j].child.pid && all->crews[i]->ranks[j].group == group)
                return true;
    return false;
}

void ranks_end(struct ranks *all, int number)
{
    if (all->running)
        segments_note_held(&all->host->scratch->segments, is_in_a_ranks_group, all);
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
