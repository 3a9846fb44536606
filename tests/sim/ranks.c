/* Made-up ranks, which print numbered lines between their requests, and the calls that start,
 * signal and reap them. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/spawn.h"
#include "base/sweep.h"
#include "sim/rank.h"

enum { FIRST_PID = 1000, LONG_WORK_US = 25000000 };

static struct rank **ranks;
static size_t nranks, running;
static bool signal_is_due;

static struct rank *rank_of(pid_t pid)
{
    return pid >= FIRST_PID && (size_t)pid - FIRST_PID < nranks ? ranks[pid - FIRST_PID] : NULL;
}

void rank_leave(struct rank *r, int status)
{
    if (r->exited)
        return;
    trace("rank %u on node%05u exits with wait status %#x", r->rank, r->daemon->host, status);
    r->exited = true;
    r->status = (uint16_t)status;
    running--;
    r->server->rank = NULL;
    if (r->server != r->files[3])
        file_drop(r->server);
    for (size_t i = 0; i < LENGTH(r->files); i++)
        file_drop(r->files[i]);
    process_signal(r->daemon, SIGCHLD);
}

static void die(void *ctx)
{
    struct rank *r = ctx;

    rank_leave(r, r->fatal_signal);
}

/* In two writes, so that a line can be cut anywhere. */
static void print_line(struct rank *r)
{
    char *line = xformat("%d %0*u\n", r->pid, sim.s->line_bytes, r->printed++);
    struct span rest = span_of(line);

    file_send(r->files[1], span_take(&rest, 1 + sim_draw(rest.len - 1)));
    file_send(r->files[1], rest);
    free(line);
}

void ranks_take_line(struct span line)
{
    uint32_t pid, number;
    struct rank *r;

    if (!span_u32(span_word(&line), INT32_MAX, &pid) || !(r = rank_of((pid_t)pid)) ||
        !span_u32(span_trim(line), UINT32_MAX, &number))
        sim_wrong("a line of output is garbled");
    if (number != r->shown++)
        sim_wrong("a line of rank %u is %s", r->rank, number < r->shown ? "repeated" : "lost");
}

static bool misbehave(struct rank *r, uint32_t step)
{
    const struct strike *s = r->strike;

    if (!s || step != (s->fault == FAULT_NO_INIT ? 0 : 1 + s->at % program_last_step()))
        return false;
    sim.result->struck[0] += !r->task;
    r->misbehaved = true;
    if (s->fault == FAULT_ABORT)
        protocol_send(r, (struct ask){ASK_ABORT});
    else
        rank_leave(r, s->fault == FAULT_EXIT ? 3 << 8 : s->fault == FAULT_CRASH ? SIGSEGV : 0);
    return true;
}

bool rank_is_victim(const struct rank *r)
{
    return r->misbehaved || is_forsaken(r->daemon);
}

bool rank_has_sound_peer(const struct rank *r, uint32_t peer)
{
    for (size_t i = 0; i < nranks; i++)
        if (ranks[i]->world == r->world && ranks[i]->rank == peer)
            return !rank_is_victim(ranks[i]);
    return false;
}

static void signal_launcher(void *ctx)
{
    if (!sim.result->signalled)
        process_signal(&sim.launcher, PASSED_SIGNAL);
    sim.result->signalled = true;
}

/* So that it is often on its way just as a host is lost. */
void ranks_hasten_signal(void)
{
    if (signal_is_due)
        sim_at(sim.now + sim_jitter(), signal_launcher, NULL);
}

/* The signal is sent once a fence shows that all have started, and none finalizes without it. */
static bool must_await_signal(const struct rank *r, enum ask_kind next)
{
    if (!sim.s->signal_us || r->attempt || r->spawned || !r->fences)
        return false;
    if (!signal_is_due)
        sim_at(sim.now + sim.s->signal_us, signal_launcher, NULL);
    signal_is_due = true;
    return next == ASK_FINALIZE && !r->signals;
}

static void call_pmix_port(struct rank *r)
{
    r->server->rank = NULL;
    r->server = network_call_pmix_port(r->daemon);
    r->server->rank = r;
}

static void advance(void *ctx)
{
    struct rank *r = ctx;
    uint32_t step = r->step++;

    if (r->exited || r->fatal_signal)
        return;
    if (sim.s->line_bytes)
        print_line(r);
    if (host_is_sick(r->daemon->host)) {
        rank_leave(r, SICK_STATUS << 8);
        return;
    }
    if (misbehave(r, step) || (step && (r->task ? task_hangs(r->task) : sim.s->timeout_s)))
        return;

    struct ask request = program_request(r, step);
    if ((r->awaits_signal = must_await_signal(r, request.kind))) {
        r->step--;
    } else if (request.kind == ASK_EXIT) {
        r->finished = true;
        rank_leave(r, 0);
    } else if (request.kind == ASK_NOTHING) {
        sim_at(sim.now, advance, r);
    } else if (request.kind != ASK_INIT || !sim.s->pmix || !r->daemon->gone) {
        if (request.kind == ASK_INIT && sim.s->pmix)
            call_pmix_port(r);
        r->waits = true;
        protocol_send(r, request);
    }
}

void rank_take_reply(struct rank *r)
{
    const struct costs *costs = &sim.s->costs;
    struct buf *reply = &r->server->input;
    uint64_t cost = 2 * costs->message + costs->megabyte * reply->len / 1000000;

    if (!r->waits || r->server->ended)
        return;
    r->waits = false;
    if (!r->fatal_signal)
        protocol_check_reply(r, buf_span(reply));
    buf_fini(reply);
    r->fences += r->asked.kind == ASK_FENCE;

    uint64_t work = sim.s->grows && r->step == 1 && !r->spawned ? LONG_WORK_US : 0;
    work += r->step == 1 ? sim.s->task_us : 0;
    sim_at(sim_spend(r->daemon, cost) + work + sim_jitter(), advance, r);
}

static const char *text_of(char *const *env, const char *prefix)
{
    size_t length = strlen(prefix);

    for (; *env; env++)
        if (strncmp(*env, prefix, length) == 0)
            return *env + length;
    return "";
}

static uint32_t variable(char *const *env, const char *prefix)
{
    return (uint32_t)strtoul(text_of(env, prefix), NULL, 10);
}

static const char *intern(const char *name)
{
    static struct table names;
    char *known = table_get(&names, span_of(name));

    if (!known)
        table_put(&names, span_of(name), known = xstrdup(name));
    return known;
}

/* The names of an attempt's worlds are alike up to the @. */
static void note_start(struct rank *r)
{
    static uint32_t attempts[64];
    const struct strike *s = sim.s->strikes;
    struct span name = span_of(r->world);
    uint32_t attempt = fnv1a(span_cut(&name, '@')), *count = &sim.result->attempts;

    while (r->attempt < *count && attempts[r->attempt] != attempt)
        r->attempt++;
    if (r->attempt + 1 < *count || (r->attempt == *count && running))
        sim_wrong("ranks of two attempts run at once");
    if (r->attempt == LENGTH(attempts))
        sim_wrong("the job restarts without end");
    attempts[r->attempt] = attempt;
    *count = r->attempt + 1;
    if (!r->spawned)
        sim.result->size = r->size;
    for (size_t i = 0; sim.s->line_bytes && ranks[i] != r; i++)
        if (ranks[i]->world == r->world && ranks[i]->rank == r->rank)
            sim_wrong("rank %u was started twice", r->rank);
    if (strikes_rank(s->fault) && !r->spawned && r->rank == s->victim && r->attempt <= s->repeats)
        r->strike = s;
}

REPLACE(void, process_start, struct spawn_slot *slot, const struct spawn *how, bool must_wait)
{
    struct process *p = process_enter(NULL);
    struct rank *r = *PUSH(ranks, nranks) = NEW(struct rank);

    *r = (struct rank){.daemon = p,
                       .pid = FIRST_PID + (pid_t)nranks - 1,
                       .world = intern(text_of(how->envp, "PMIX_NAMESPACE=")),
                       .task = variable(how->envp, "MUSTER_TASK="),
                       .rank = variable(how->envp, "MUSTER_RANK="),
                       .size = variable(how->envp, "MUSTER_SIZE="),
                       .spawned = variable(how->envp, "PMI_SPAWNED=")};
    process_enter(p);
    r->start_ticks = (uint32_t)process_ticks_now();
    process_enter(NULL);
    r->stubborn = sim.s->stubborn && r->rank % 3 == 0;
    for (size_t i = 0; i < LENGTH(r->files); i++)
        (r->files[i] = file_of(how->fds[i]))->references++;
    r->server = r->files[3];
    r->server->rank = r;
    list_append(&p->ranks, &r->link);
    if (r->task) {
        r->attempt = variable(how->envp, "MUSTER_RESTART=");
        tasks_note_start(r);
    } else if (sim.s->sick_hosts) {
        r->attempt = variable(how->envp, "MUSTER_RESTART=");
    } else {
        note_start(r);
    }
    running++;

    uint64_t started = sim_spend(p, sim.s->costs.fork);
    if (nranks == 1)
        sim.result->opened_us = sim.now;
    if (!r->spawned)
        sim.result->started_us = MAX(sim.result->started_us, started);
    if (sim.s->sick_hosts)
        sick_start_rank(r, strcmp(how->argv[0], "/rank") != 0);
    else
        sim_at(started + sim_jitter(), advance, r);
    process_enter(p);
    slot->pid = r->pid;
}

REPLACE(int, kill, pid_t pid, int number)
{
    struct rank *r = rank_of(abs(pid));

    if (number && (!r || r->reaped || r->daemon != sim.current))
        sim_wrong("a signal was sent to a pid that is not the sender's child");
    if (!r || r->reaped) {
        errno = ESRCH;
        return -1;
    }
    if (!r->fatal_signal && (number == SIGKILL || (number == SIGTERM && !r->stubborn))) {
        r->fatal_signal = (uint8_t)number;
        sim_at(sim.now + sim_jitter(), die, r);
    }
    if (number == PASSED_SIGNAL && r->signals++)
        sim_wrong("rank %u got one signal twice", r->rank);
    if (number == PASSED_SIGNAL && r->awaits_signal)
        sim_at(sim.now, advance, r);
    return 0;
}

REPLACE(pid_t, getpgid, pid_t pid)
{
    return pid;
}

REPLACE(pid_t, wait4, pid_t which, int *status, int options, struct rusage *usage)
{
    struct process *p = sim.current;

    LIST_FOR_EACH (r, &p->ranks, struct rank, link) {
        if (!r->exited)
            continue;
        list_remove(&p->ranks, &r->link);
        r->reaped = true;
        *status = r->status;
        *usage = (struct rusage){0};
        return r->pid;
    }
    return 0;
}

REPLACE(bool, process_stat, pid_t pid, struct process_stat *out)
{
    const struct rank *r = rank_of(pid);

    *out = (struct process_stat){r && r->exited ? 'Z' : 'S', .start_ticks = r ? r->start_ticks : 0};
    return r && !r->reaped;
}

/* A simulated rank is one process, with no wrapper. */
REPLACE(void, process_children, pid_t pid, struct pids *out)
{
}

REPLACE(bool, process_runs_one_of, pid_t pid, const char *names)
{
    return false;
}

REPLACE(struct signal_masks, process_signals, pid_t pid)
{
    const struct rank *r = rank_of(pid);

    return (struct signal_masks){.caught = r && r->stubborn ? 1U << (SIGTERM - 1) : 0};
}

REPLACE(size_t, sweep_some, bool (*is_doomed)(const void *, pid_t), const void *ctx)
{
    size_t count = 0;

    LIST_FOR_EACH (r, &sim.current->ranks, struct rank, link)
        if (!is_doomed || is_doomed(ctx, r->pid))
            count += __wrap_kill(r->pid, SIGKILL) == 0;
    return count;
}

void ranks_sweep(struct process *p)
{
    LIST_FOR_EACH (r, &p->ranks, struct rank, link)
        rank_leave(r, SIGKILL);
}

void ranks_check_gone(void)
{
    for (size_t i = 0; i < nranks; i++)
        if (!ranks[i]->exited && !is_forsaken(ranks[i]->daemon))
            sim_wrong("rank %u outlives the launcher", ranks[i]->rank);
}

void ranks_check_end(void)
{
    struct result *result = sim.result;

    if (running)
        sim_wrong("%zu ranks are left running", running);
    for (size_t i = 0; i < nranks; i++) {
        const struct rank *r = ranks[i];

        if (r->shown != r->printed && !is_forsaken(r->daemon))
            sim_wrong("rank %u printed %u lines, and %u were shown", r->rank, r->printed, r->shown);
        if (r->attempt + 1 < result->attempts)
            continue;
        result->started++;
        result->finished += r->finished;
        result->heard += r->finished && r->shown == r->printed;
        result->victims += rank_is_victim(r);
        result->survivors += r->finished && !rank_is_victim(r);
    }
}
