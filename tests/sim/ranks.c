/* Made-up ranks, which speak real PMI-1 and print numbered lines, and the calls that start, signal
 * and reap them. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/spawn.h"
#include "base/sweep.h"
#include "sim/sim.h"

enum { FIRST_PID = 1000, LONG_WORK_US = 25000000 };

struct rank {
    struct list_link link;
    struct process *daemon;
    pid_t pid;
    uint64_t start_ticks;
    uint32_t attempt, world, rank, size;
    bool spawned, stubborn;
    struct file *files[4];
    uint32_t step, spawns;
    uint32_t printed, shown; /* lines */
    bool waits, exited, reaped, finished, misbehaved;
    int status, fatal_signal;
};

static struct rank **ranks;
static size_t nranks, running;

static struct rank *rank_of(pid_t pid)
{
    return pid >= FIRST_PID && (size_t)pid - FIRST_PID < nranks ? ranks[pid - FIRST_PID] : NULL;
}

static void leave(struct rank *r, int status)
{
    if (r->exited)
        return;
    trace("rank %u on node%05u exits with wait status %#x", r->rank, r->daemon->host, status);
    r->exited = true;
    r->status = status;
    running--;
    r->files[3]->readable = NULL;
    for (size_t i = 0; i < LENGTH(r->files); i++)
        file_drop(r->files[i]);
    process_signal(r->daemon, SIGCHLD);
}

static void die(void *ctx)
{
    struct rank *r = ctx;

    leave(r, r->fatal_signal);
}

static void ask(struct rank *r, char *request)
{
    r->waits = true;
    file_send(r->files[3], span_of(request));
    free(request);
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

static bool misbehave(struct rank *r, uint32_t step, uint32_t last)
{
    const struct strike *s = sim.s->strikes;

    if (!strikes_rank(s->fault) || r->spawned || r->rank != s->victim || r->attempt > s->repeats ||
        step != (s->fault == FAULT_NO_INIT ? 0 : 1 + s->at % last))
        return false;
    sim.result->struck[0]++;
    r->misbehaved = true;
    if (s->fault == FAULT_ABORT)
        file_send(r->files[3], SPAN("cmd=abort exitcode=7\n"));
    else
        leave(r, s->fault == FAULT_EXIT ? 3 << 8 : s->fault == FAULT_CRASH ? SIGSEGV : 0);
    return true;
}

static bool is_victim(const struct rank *r)
{
    return r->misbehaved || is_forsaken(r->daemon);
}

static bool next_rank_is_sound(const struct rank *r)
{
    for (size_t i = 0; i < nranks; i++)
        if (ranks[i]->world == r->world && ranks[i]->rank == (r->rank + 1) % r->size)
            return !is_victim(ranks[i]);
    return false;
}

static void check_reply(struct rank *r, uint32_t step)
{
    struct buf *reply = &r->files[3]->input;
    const char *value = reply->len ? strstr(buf_string(reply), "value=") : NULL;
    bool refused = reply->len && (strstr(reply->ptr, "rc=-1") || strstr(reply->ptr, "rc=1"));

    if (refused &&
        (sim.s->mode != MODE_SURVIVE || !strstr(reply->ptr, "get_result") || next_rank_is_sound(r)))
        sim_wrong("a good request of rank %u was refused: %s", r->rank, reply->ptr);
    if (!refused && value && strtoul(value + 6, NULL, 10) != (r->rank + 1) % r->size + r->attempt)
        sim_wrong("a get gave the wrong value");
    if (step == 3 && !r->spawned)
        sim.result->fenced_us = sim.now;
    buf_fini(reply);
}

/* init; for each fence a put, the barrier and a get; perhaps some spawns; finalize. */
static void advance(void *ctx)
{
    struct rank *r = ctx;
    const struct scenario *s = sim.s;
    uint32_t step = r->step++, last = 3 * s->fences + 2;

    if (r->exited || r->fatal_signal)
        return;
    check_reply(r, step);
    if (s->line_bytes)
        print_line(r);
    if (misbehave(r, step, last))
        return;
    if (step > last || s->fences == 0) {
        r->finished = true;
        leave(r, 0);
    } else if (step == 0 || step == last) {
        ask(r, xstrdup(step ? "cmd=finalize\n" : "cmd=init pmi_version=1\n"));
    } else if (step == last - 1 && !r->spawned && r->rank == 0 && r->spawns++ < s->spawns) {
        r->step--;
        ask(r, xformat("mcmd=spawn\nexecname=x\nnprocs=%u\nendcmd\n", s->spawn_size));
    } else if (step % 3 == 2) {
        ask(r, xstrdup("cmd=barrier_in\n"));
    } else if (step == last - 1 || !s->put_bytes) {
        sim_at(sim.now, advance, r);
    } else if (step % 3 == 1) {
        ask(r, xformat("cmd=put key=%u.%u value=%0*u\n", r->rank, step / 3, s->put_bytes,
                       r->rank + r->attempt));
    } else {
        ask(r, xformat("cmd=get key=%u.%u\n", (r->rank + 1) % r->size, step / 3 - 1));
    }
}

static void answered(void *ctx)
{
    struct rank *r = ctx;

    if (!r->waits || r->files[3]->ended)
        return;
    r->waits = false;

    uint64_t work = sim.s->grows && r->step == 1 && !r->spawned ? LONG_WORK_US : 0;
    sim_at(sim_spend(r->daemon, 2 * sim.s->costs.message) + work + sim_jitter(), advance, r);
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

/* The names of an attempt's worlds are alike up to the @. */
static void note_world(struct rank *r, struct span name)
{
    static uint32_t attempts[64];

    r->world = fnv1a(name);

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
}

REPLACE(pid_t, process_spawn, const struct spawn *how)
{
    struct process *p = process_enter(NULL);
    struct rank *r = *PUSH(ranks, nranks) = NEW(struct rank);

    *r = (struct rank){.daemon = p,
                       .pid = FIRST_PID + (pid_t)nranks - 1,
                       .rank = variable(how->envp, "MUSTER_RANK="),
                       .size = variable(how->envp, "MUSTER_SIZE="),
                       .spawned = variable(how->envp, "PMI_SPAWNED=")};
    process_enter(p);
    r->start_ticks = process_ticks_now();
    process_enter(NULL);
    r->stubborn = sim.s->stubborn && r->rank % 3 == 0;
    for (size_t i = 0; i < LENGTH(r->files); i++)
        (r->files[i] = file_of(how->fds[i]))->references++;
    r->files[3]->readable = answered;
    r->files[3]->ctx = r;
    list_append(&p->ranks, &r->link);
    note_world(r, span_of(text_of(how->envp, "PMIX_NAMESPACE=")));
    running++;

    uint64_t started = sim_spend(p, sim.s->costs.fork);
    if (!r->spawned)
        sim.result->started_us = MAX(sim.result->started_us, started);
    sim_at(started + sim_jitter(), advance, r);
    process_enter(p);
    return r->pid;
}

REPLACE(bool, spawn_batch_open, struct spawn_batch *b)
{
    return false;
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
        r->fatal_signal = number;
        sim_at(sim.now + sim_jitter(), die, r);
    }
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

REPLACE(size_t, sweep_some, bool (*is_doomed)(const void *, pid_t), const void *ctx)
{
    size_t count = 0;

    LIST_FOR_EACH (r, &sim.current->ranks, struct rank, link)
        if (!is_doomed || is_doomed(ctx, r->pid))
            count += __wrap_kill(r->pid, SIGKILL) == 0;
    return count;
}

REPLACE(size_t, sweep_once, void)
{
    return __wrap_sweep_some(NULL, NULL);
}

void ranks_sweep(struct process *p)
{
    LIST_FOR_EACH (r, &p->ranks, struct rank, link)
        leave(r, SIGKILL);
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
        result->victims += is_victim(r);
        result->survivors += r->finished && !is_victim(r);
    }
}
