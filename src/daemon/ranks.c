#include "daemon/ranks.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "daemon/pmi_server.h"
#include "daemon/rank_exit.h"
#include "daemon/signals.h"
#include "pmi/pmi.h"

static uint64_t microseconds(struct timeval t)
{
    return (uint64_t)t.tv_sec * 1000000 + (uint64_t)t.tv_usec;
}

/* Whether processes that the rank started have outlived it, and may be handling their SIGTERM. */
static bool lingers(const struct rank *r)
{
    return r->provoked && kill(-r->group, 0) == 0;
}

/* Slurm may be sending SIGTERM to every process of the job, one by one. If a wrapper's death ended
 * the job at once, programs that Slurm has yet to reach would get the signal twice. */
static bool may_be_slurms_doing(const struct rank *r, int status)
{
    return r->world->stage == STAGE_RUNNING && r->world->host->config.agent_kind == AGENT_SLURM &&
           WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM && kill(-r->group, 0) == 0;
}

static void send_delayed_exits(void *ctx)
{
    struct host_world *w = ctx;

    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        if (!r->exit_held)
            continue;
        r->exit_held = false;
        rank_exit_send(r);
        pmi_rank_exited(w->host->pmi, w->plan->id, r->rank);
    }
}

static void exited(void *ctx, int status, const struct rusage *usage)
{
    struct rank *r = ctx;
    struct host_world *w = r->world;
    struct rank_exit *e = &r->exit;

    e->rank = r->rank;
    e->wait_status = (uint32_t)status;
    e->cpu_us = MAX(e->cpu_us, microseconds(usage->ru_utime) + microseconds(usage->ru_stime));
    e->peak_bytes = MAX(e->peak_bytes, (uint64_t)usage->ru_maxrss * 1024);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
        e->flags &= (uint8_t)~EXIT_OUTSTAYED; /* it exited just before the SIGKILL */
    e->flags |= r->provoked ? EXIT_PROVOKED : 0;
    if (WIFSIGNALED(status))
        segments_remove_openmp_marker(r->group);

    farewell_finish(r->farewell);
    r->farewell = NULL;
    pmi_server_catch_up(r); /* the launcher must hear of an abort before the exit */

    enum pmi_phase phase = pmi_rank_phase(w->host->pmi, w->plan->id, r->rank);
    if (phase != PHASE_ABSENT)
        e->flags |= EXIT_JOINED | (phase == PHASE_FINALIZED ? EXIT_FINALIZED : 0);
    else if (!r->provoked && r->links_mpi)
        e->flags |= EXIT_LINKS_MPI;
    w->running--;
    if (++w->exited == w->count)
        world_make_due(w);
    w->host->running--;
    if (may_be_slurms_doing(r, status)) {
        enum { SLURMS_TURN_MS = 500 };

        r->exit_held = true; /* if the world begins to end meanwhile, that takes the timer over */
        timer_start(&w->timer, w->host->loop, SLURMS_TURN_MS, send_delayed_exits, w);
        return;
    }
    r->exit_held = w->stage == STAGE_GRACE && lingers(r);
    if (!r->exit_held)
        rank_exit_send(r);
    pmi_rank_exited(w->host->pmi, w->plan->id, r->rank);
}

void rank_watch(struct rank *r, pid_t pid)
{
    r->child = (struct child){pid, exited, r};
    r->group = pid;
    child_watch(&r->child, r->world->host->loop);
    r->world->running++;
    r->world->host->running++;
}

void rank_catch_up(struct rank *r)
{
    const struct host_world *w = r->world;

    r->starting = false;
    if (!r->child.pid)
        return;
    for (int number = 1; number < 64; number++)
        if (r->missed_signals >> number & 1)
            signal_pass(r->child.pid, number);
    if (w->stage == STAGE_GRACE)
        r->farewell = farewell_begin(w->host->loop, r->child.pid, SIGTERM, false);
    else if (w->stage != STAGE_RUNNING)
        kill(-r->group, SIGKILL);
    if (w->stage > STAGE_GRACE && !w->at_once)
        r->exit.flags |= EXIT_OUTSTAYED;
    if (w->stopped)
        kill(-r->group, SIGSTOP);
}

void ranks_signal(struct host_world *w, int number)
{
    bool whole_group = number == SIGKILL || number == SIGSTOP || number == SIGCONT;
    uint64_t bit = number < 64 ? UINT64_C(1) << number : 0;

    if (world_is_helpers(w->plan) && !whole_group)
        return; /* a signal that asks the ranks for a checkpoint would kill most helpers */
    if (number == SIGSTOP || number == SIGCONT)
        w->stopped = number == SIGSTOP;
    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        if (r->starting && !whole_group)
            r->missed_signals |= bit;
        if (!r->child.pid)
            continue;
        r->heard_signals |= bit;
        (whole_group ? signal_group : signal_pass)(r->child.pid, number);
    }
}

void ranks_abandon(struct host_world *w)
{
    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        if (r->child.pid)
            child_forget(&r->child, w->host->loop);
        farewell_finish(r->farewell);
        r->farewell = NULL;
    }
    w->host->running -= w->running;
    w->running = 0;
}

static bool is_in_a_ranks_group(const void *ctx, pid_t pid)
{
    const struct host_world *w = ctx;
    pid_t group = getpgid(pid);

    for (const struct rank *r = w->ranks; r < w->ranks + w->count; r++)
        if (r->child.pid && r->group == group)
            return true;
    return false;
}

/* Records the CPU time and memory of a rank's children. A wrapper that a signal ends does not wait
 * for them, so the kernel will not add their usage to the wrapper's. */
static void count_children(struct rank *r)
{
    struct process_usage usage = process_family_usage(r->child.pid);

    r->exit.cpu_us = MAX(r->exit.cpu_us, usage.cpu_us);
    r->exit.peak_bytes = MAX(r->exit.peak_bytes, usage.peak_bytes);
}

void ranks_end(struct host_world *w, int number)
{
    struct process_stat now;

    if (!w->running)
        return;
    segments_prepare_end(&w->host->files->segments, w->plan->id, is_in_a_ranks_group, w);
    /* A rank that is already exiting may be the true first cause, so it is not marked. */
    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        if (!r->child.pid ||
            (process_stat(r->child.pid, &now) && (now.exiting || now.state == 'Z')))
            continue;
        r->provoked = true;
        count_children(r);
    }
    w->stopped = false;
    if (number == SIGKILL) {
        ranks_signal(w, SIGKILL);
        return;
    }
    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++)
        if (r->child.pid && !r->terminated_by_slurm)
            r->farewell =
                farewell_begin(w->host->loop, r->child.pid, number, r->heard_signals >> number & 1);
}

bool ranks_linger(const struct host_world *w)
{
    for (const struct rank *r = w->ranks; r < w->ranks + w->count; r++)
        if ((r->exit_held || r->terminated_by_slurm) && lingers(r))
            return true;
    return false;
}

void ranks_note_outstayed(struct host_world *w)
{
    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++)
        if (r->child.pid || (r->exit_held && lingers(r)))
            r->exit.flags |= EXIT_OUTSTAYED;
}

void ranks_send_held_exits(struct host_world *w)
{
    for (struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        if (r->exit_held)
            rank_exit_send(r);
        r->exit_held = false;
    }
}

bool ranks_any_stopped(const struct host_world *w)
{
    struct strv pids = {0};
    struct process_stat now;
    bool stopped = w->stopped;
    uint32_t pid;

    file_list("/proc", &pids);
    for (size_t i = 0; !stopped && i < pids.count; i++)
        stopped = span_u32(span_of(pids.v[i]), INT32_MAX, &pid) &&
                  is_in_a_ranks_group(w, (pid_t)pid) && process_stat((pid_t)pid, &now) &&
                  (now.state == 'T' || now.state == 't');
    strv_fini(&pids);
    return stopped;
}
