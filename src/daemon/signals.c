#include "daemon/signals.h"

#include <signal.h>
#include <unistd.h>

#include "base/procfs.h"

enum {
    PROCESSES_MAX = 1024, /* that one search looks at */
    DEPTH_MAX = 32,
    POLL_MS = 10,   /* nothing announces the exit of a process that is not our child */
    DRAIN_MS = 500, /* for the `tee` of `program | tee log` to copy the program's last lines */
};

struct search {
    int number;
    bool ending; /* wrappers are stopped, rather than only noted */
    size_t visits;
    struct pids listeners;
    struct pids wrappers;   /* parents before their children */
    struct pids bystanders; /* the wrappers' other children */
};

struct farewell {
    struct loop *loop;
    pid_t rank;
    struct search found;
    struct timer poll;
    uint64_t drained_ms; /* 0 while a listener runs; then when the bystanders' time is up */
    bool done;
};

static bool has_bit(uint64_t mask, int number)
{
    return mask >> (number - 1) & 1;
}

bool is_shell(pid_t pid)
{
    return process_runs_one_of(pid, "sh bash dash ash ksh* mksh zsh* csh bsd-csh tcsh fish "
                                    "busybox timeout");
}

/* A shell starts `command &` with SIGINT and SIGQUIT ignored. Many programs then catch SIGINT, and
 * bash ignores SIGQUIT wherever it runs. */
static bool is_in_background(pid_t pid)
{
    return has_bit(process_signals(pid).ignored, is_shell(pid) ? SIGINT : SIGQUIT);
}

/* A shell runs a trap only after its foreground command has ended, so that command must end too. */
static void end_foreground(pid_t parent, int depth)
{
    struct pids children = {0};

    process_children(parent, &children);
    for (size_t i = 0; depth < DEPTH_MAX && i < children.count; i++) {
        if (depth == 0 && is_in_background(children.v[i]))
            continue;
        end_foreground(children.v[i], depth + 1);
        kill(children.v[i], SIGTERM);
    }
    free(children.v);
}

/* A shell's child has the shell's traps until it resets them to run its command, and would lose a
 * signal that came meanwhile. */
static bool is_about_to_exec(pid_t pid)
{
    struct process_stat now;
    struct pids children = {0};

    if (!process_stat(pid, &now) || !now.is_fork)
        return false;
    process_children(pid, &children);
    free(children.v);
    return children.count == 0;
}

static bool find_listeners(struct search *s, pid_t pid, int depth);

/* Returns whether a listener is below PARENT, which is then a wrapper. */
static bool search_children(struct search *s, pid_t parent, bool foreground_only, int depth)
{
    size_t wrappers = s->wrappers.count, bystanders = s->bystanders.count;
    struct pids children = {0};
    bool found = false;

    pids_add(&s->wrappers, parent);
    process_children(parent, &children);
    for (size_t i = 0; i < children.count; i++) {
        pid_t child = children.v[i];

        if (!(foreground_only && is_in_background(child)) && find_listeners(s, child, depth + 1))
            found = true;
        else
            pids_add(&s->bystanders, child);
    }
    free(children.v);
    if (!found) {
        s->wrappers.count = wrappers;
        s->bystanders.count = bystanders;
    }
    return found;
}

/* Returns whether PID is a listener or has one below it. */
static bool find_listeners(struct search *s, pid_t pid, int depth)
{
    if (depth > DEPTH_MAX || ++s->visits > PROCESSES_MAX)
        return false;

    struct signal_masks masks = process_signals(pid);
    bool catches = has_bit(masks.caught, s->number);

    /* A program that blocks the signal takes it by signalfd or sigwait. */
    if ((catches || has_bit(masks.blocked, s->number)) && !is_shell(pid)) {
        pids_add(&s->listeners, pid);
        return true;
    }
    if (catches && depth && is_about_to_exec(pid))
        return false;
    if (s->ending)
        kill(pid, SIGSTOP); /* before its children are listed, so that it starts no more */

    /* A shell with a trap for a passed-on signal gets it, and sees to its own background jobs. An
     * EXIT trap is no such trap: bash then catches every fatal signal, SIGSYS too, only to die. */
    bool wants_it = !s->ending && catches && !has_bit(masks.caught, SIGSYS);
    bool found = search_children(s, pid, wants_it, depth);

    if (wants_it || (catches && !found))
        pids_add(&s->listeners, pid);
    return found || catches;
}

static void search_fini(struct search *s)
{
    free(s->listeners.v);
    free(s->wrappers.v);
    free(s->bystanders.v);
}

static void signal_all(const struct pids *pids, int number)
{
    for (size_t i = 0; i < pids->count; i++)
        kill(pids->v[i], number);
}

void signal_pass(pid_t rank, int number)
{
    struct search s = {.number = number};

    if (find_listeners(&s, rank, 0))
        signal_all(&s.listeners, number);
    else
        kill(rank, number);
    search_fini(&s);
}

void signal_group(pid_t rank, int number)
{
    if (getpgid(rank) != rank)
        kill(rank, number);
    kill(-rank, number);
}

/* Continues PID and all below it, other than the wrappers, which stay stopped. */
static void continue_family(const struct search *s, pid_t pid, int depth)
{
    struct pids children = {0};

    process_children(pid, &children);
    for (size_t i = 0; depth < DEPTH_MAX && i < children.count; i++)
        continue_family(s, children.v[i], depth + 1);
    if (!pids_have(&s->wrappers, pid))
        kill(pid, SIGCONT);
    free(children.v);
}

/* The wrappers are stopped, so none has been reaped and no pid can have been used again. */
static void end_the_rest(struct farewell *f)
{
    const struct pids *wrappers = &f->found.wrappers;

    f->done = true;
    timer_stop(&f->poll);
    if (kill(-f->rank, 0) < 0)
        return; /* the group is empty, so its number is free */
    kill(-f->rank, SIGTERM);
    for (size_t i = 0; i < wrappers->count; i++)
        if (getpgid(wrappers->v[i]) != f->rank)
            kill(wrappers->v[i], SIGTERM);
    signal_all(wrappers, SIGCONT);
    kill(-f->rank, SIGCONT);
}

static bool any_runs(const struct pids *pids)
{
    struct process_stat now;

    for (size_t i = 0; i < pids->count; i++)
        if (process_stat(pids->v[i], &now) && (now.state != 'Z' || now.threads > 1))
            return true;
    return false;
}

static void poll_listeners(void *ctx)
{
    struct farewell *f = ctx;
    uint64_t now = loop_now(f->loop);

    if (!f->drained_ms && !any_runs(&f->found.listeners))
        f->drained_ms = now + DRAIN_MS;
    if (f->drained_ms && (now >= f->drained_ms || !any_runs(&f->found.bystanders)))
        end_the_rest(f);
    else
        timer_start(&f->poll, f->loop, POLL_MS, poll_listeners, f);
}

struct farewell *farewell_begin(struct loop *loop, pid_t rank, int number, bool heard)
{
    struct search s = {.number = number, .ending = true};

    if (!find_listeners(&s, rank, 0)) {
        signal_group(rank, SIGTERM);
        continue_family(&s, rank, 0);
        kill(-rank, SIGCONT);
        search_fini(&s);
        return NULL;
    }
    for (size_t i = 0; !heard && i < s.listeners.count; i++) {
        if (is_shell(s.listeners.v[i]))
            end_foreground(s.listeners.v[i], 0);
        kill(s.listeners.v[i], number);
    }
    continue_family(&s, rank, 0);

    struct farewell *f = NEW(struct farewell);

    *f = (struct farewell){.loop = loop, .rank = rank, .found = s};
    if (s.wrappers.count)
        timer_start(&f->poll, loop, POLL_MS, poll_listeners, f);
    return f;
}

void farewell_finish(struct farewell *f)
{
    if (!f)
        return;
    f->found.wrappers.count = 0; /* with the rank gone, their pids may be free */
    if (!f->done)
        end_the_rest(f);
    search_fini(&f->found);
    free(f);
}
