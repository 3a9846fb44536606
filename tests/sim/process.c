/* Running the launcher and the daemons in turn, with their signals and their workers.
 *
 * The launcher has the stack, and everything else happens within its epoll_wait. A daemon needs no
 * stack of its own: it leaves its epoll_wait by a jump, and calls it anew when it is woken. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/stall.h"
#include "base/worker.h"
#include "daemon/daemon.h"
#include "sim/sim.h"

enum { TURNS_MAX = 100000 };

struct work {
    struct process *process;
    struct watch finished;
    callback *work, *done;
    void *ctx;
};

static jmp_buf *asleep; /* set while a daemon is on its way to wait */
static bool launcher_is_due;

REPLACE(void, log_to, log_sink *sink, void *ctx)
{
    sim.current->sink = sink;
    sim.current->sink_ctx = ctx;
    REAL(log_to)(sink, ctx);
}

/* The timeline goes straight to stderr. With -v it would travel in messages, and change the run. */
REPLACE(void, trace, const char *format, ...)
{
    va_list args;

    if (!sim.s->verbose)
        return;
    fprintf(stderr, "%10.6f ", (double)sim.now / 1e6);
    if (sim.current && sim.current != &sim.launcher)
        fprintf(stderr, "node%05u: ", sim.current->host);
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

struct process *process_enter(struct process *p)
{
    struct process *before = sim.current;

    sim.current = p;
    if (p)
        REAL(log_to)(p->sink, p->sink_ctx);
    return before;
}

struct process *process_new(uint32_t host, struct process *parent)
{
    struct process *p = sim_alloc(sizeof *p);

    *p = (struct process){.host = host, parent, .cut_at = NEVER, .timer_at = NEVER};
    list_append(&sim.daemons, &p->link);
    heap_open_account(p);
    return p;
}

static void exit_daemon(struct process *p)
{
    daemon_free(p->daemon);
    close(p->signals->fd);
    heap_disown_held(p, p->loop, heap_size_of(p->loop));
    heap_check_empty(p);
    if (p->descriptors)
        sim_wrong("a daemon leaves %zu descriptors open", (size_t)p->descriptors);
    if (p->ranks.count)
        sim_wrong("a daemon leaves ranks behind");
    trace("the daemon exits");
    free(p->loop);
    p->gone = true;
}

/* A real daemon exits under its workers. This one waits, so that what they hold is no leak. */
static void advance_daemon(struct process *p)
{
    static jmp_buf here;

    if (!daemon_advance(p->daemon) && !p->workers) {
        exit_daemon(p);
    } else if (!setjmp(here)) {
        asleep = &here;
        loop_turn(p->loop);
    }
    asleep = NULL;
}

static void take_turn(void *ctx)
{
    struct process *p = ctx;

    if (p->gone || p->frozen)
        return;
    if (p == &sim.launcher) {
        launcher_is_due = true;
        return;
    }
    process_enter(p);
    loop_turn(p->loop);
    advance_daemon(p);
    buffers_end_turn();
    process_enter(NULL);
}

/* A busy process finds all that has come meanwhile at once, as it does on a real loop. */
void process_wake(struct process *p)
{
    if (p->woken || p->gone)
        return;
    p->woken = true;
    sim_at(MAX(sim.now, p->busy_until) + sim_jitter() / 4, take_turn, p);
}

static void ring(void *ctx)
{
    struct process *p = ctx;

    if (p->timer_at > sim.now)
        return;
    p->timer_at = NEVER;
    process_wake(p);
}

static void set_alarm(struct process *p, int timeout_ms)
{
    uint64_t due = timeout_ms < 0 ? NEVER : p->clock + (uint64_t)timeout_ms * 1000;

    if (timeout_ms == 0 || files_are_ready(p))
        process_wake(p);
    else if (due < p->timer_at)
        sim_at(p->timer_at = due, ring, p);
}

void process_wait(int timeout_ms)
{
    struct process *p = sim.current;

    meter_pause();
    if (asleep || p == &sim.launcher)
        set_alarm(p, timeout_ms);
    if (asleep)
        longjmp(*asleep, 1);
    if (p == &sim.launcher) {
        process_enter(NULL);
        for (launcher_is_due = false; !launcher_is_due;)
            if (!sim_step())
                sim_wrong("the launcher hangs");
        process_enter(p);
    }
    meter_resume();
    p->turns = timeout_ms == 0 || p->clock == sim.now ? p->turns + 1 : 0;
    if (p->turns > TURNS_MAX)
        sim_wrong("a process spins");
    p->woken = false;
    p->clock = sim.now;
}

void process_start_daemon(struct process *p, int link_fd)
{
    static struct host_files files; /* there is no file system for hosts to disagree about */
    struct process *before = process_enter(p);
    struct error err;

    p->clock = sim.now;
    p->loop = loop_new(&err);
    heap_open_account(p);
    p->daemon = daemon_new_take(p->loop, link_new_take(link_fd, link_fd, codec_plain()),
                                &(struct host_info){0}, &files, NULL);
    sim.hosts[p->host].daemon = p;
    process_wake(p);
    process_enter(before);
}

static void guard_sweeps(void *ctx)
{
    ranks_sweep(ctx);
}

void process_kill(void *process)
{
    struct process *p = process;

    if (p->gone)
        return;
    p->gone = true;
    files_close_all(p);
    sim_at(sim.now + sim_jitter(), guard_sweeps, p);
}

/* The real one starts a thread, which would race with the simulator for its heap. */
REPLACE(void, stall_watch_start, uint32_t (*patience_ms)(void), stall_handler *give_up)
{
}

REPLACE(int, signalfd, int fd, const sigset_t *wanted, int flags)
{
    return (sim.current->signals = file_new(sim.current))->fd;
}

void process_signal(struct process *p, int number)
{
    struct signalfd_siginfo info = {.ssi_signo = (uint32_t)number};

    if (!p->gone && !(number == SIGCHLD && p->signals->input.len))
        file_receive(p->signals, BYTES_OF(info));
}

static void announce_work(void *ctx)
{
    struct work *w = ctx;

    if (!w->process->gone)
        file_receive(file_of(w->finished.fd), NO_BYTES);
}

static void do_work(void *ctx)
{
    struct work *w = ctx;

    if (w->process->gone || w->process->frozen)
        return;
    process_enter(w->process);
    w->work(w->ctx);
    process_enter(NULL);
    sim_at(MAX(sim.now, w->process->busy_until) + sim_jitter(), announce_work, w);
}

static void work_is_done(void *ctx)
{
    struct work *w = ctx;

    watch_close(&w->finished);
    w->process->workers--;
    w->done(w->ctx);
    free(w);
}

REPLACE(void, worker_get_ready, struct loop *loop)
{
}

REPLACE(void, worker_run, struct loop *loop, callback *work, callback *done, void *ctx)
{
    struct work *w = sim_alloc(sizeof *w); /* the launcher may exit while it is reading stdin */

    *w = (struct work){sim.current, .work = work, .done = done, .ctx = ctx};
    sim.current->workers++;
    watch_take(&w->finished, loop, file_new(sim.current)->fd, POLLIN, work_is_done, w);
    sim_at(sim.now + sim_jitter(), do_work, w);
}
