#include "base/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "base/stall.h"

enum {
    BATCH = 256,
    /* A turn that seems to take longer is assumed to have been interrupted by a stop signal. */
    LONGEST_TURN_US = 1000000,
    LONGEST_WAIT_MS = 10000, /* with a timer running; see time_waited_us */
};

struct early_exit {
    uint64_t serial;
    pid_t pid;
    int status;
    struct rusage usage;
};

struct loop {
    int epoll;
    uint64_t now_us, woke_us;
    struct epoll_event pending[BATCH];
    int npending;
    struct timer timers; /* the head of a ring, in order of deadline */
    struct table children;
    struct early_exit *early;
    size_t early_count, expectations;
    uint64_t early_serial;
    struct watch signals;
    void (*on_signal)(void *ctx, int number);
    void *signal_ctx;
    struct signal_origin origin; /* of the signal that is being handled */
};

uint64_t loop_now(const struct loop *loop)
{
    return loop->now_us / 1000;
}

void watch_take(struct watch *w, struct loop *loop, int fd, unsigned events, callback *ready,
                void *ctx)
{
    *w = (struct watch){.loop = loop, .fd = fd, .ready = ready, .ctx = ctx};
    watch_set(w, events);
}

bool watch_set(struct watch *w, unsigned events)
{
    struct loop *loop = w->loop;
    struct epoll_event event = {.events = events, .data.ptr = w};

    if (!loop || events == w->events)
        return true;

    /* A descriptor with no wanted events is removed from the epoll set, because epoll reports
     * hang-ups even when they were not asked for. */
    int operation = !events ? EPOLL_CTL_DEL : w->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(loop->epoll, operation, w->fd, &event) < 0 && events)
        return false;
    w->events = events;
    for (int i = 0; !events && i < loop->npending; i++)
        if (loop->pending[i].data.ptr == w)
            loop->pending[i].data.ptr = NULL;
    return true;
}

int watch_release(struct watch *w)
{
    watch_set(w, 0);
    w->loop = NULL;
    return w->fd;
}

void watch_close(struct watch *w)
{
    if (w->loop)
        close(watch_release(w));
}

void timer_start(struct timer *t, struct loop *loop, uint64_t ms, callback *expired, void *ctx)
{
    timer_stop(t);

    uint64_t due = loop_now(loop) + ms;
    struct timer *before = ms ? loop->timers.prev : &loop->timers;
    while (ms && before != &loop->timers && before->due > due)
        before = before->prev;
    while (!ms && before->next != &loop->timers && before->next->due <= due)
        before = before->next;
    *t = (struct timer){
        .prev = before, .next = before->next, .due = due, .expired = expired, .ctx = ctx};
    t->prev->next = t->next->prev = t;
}

void timer_stop(struct timer *t)
{
    if (t->next) {
        t->prev->next = t->next;
        t->next->prev = t->prev;
        t->prev = t->next = NULL;
    }
}

bool timer_running(const struct timer *t)
{
    return t->next;
}

void child_watch(struct child *c, struct loop *loop)
{
    table_put(&loop->children, BYTES_OF(c->pid), c);
}

void child_forget(struct child *c, struct loop *loop)
{
    table_remove(&loop->children, BYTES_OF(c->pid));
    c->pid = 0;
}

bool child_is_watched(const struct loop *loop, pid_t pid)
{
    return table_get(&loop->children, BYTES_OF(pid));
}

/* Calls the exited child's handler. Returns false if it has none: the child is an inherited orphan,
 * or is not watched yet. */
static bool handle_exit(struct loop *loop, const struct early_exit *e)
{
    struct child *c = table_remove(&loop->children, BYTES_OF(e->pid));

    if (!c)
        return false;
    c->pid = 0;
    c->exited(c->ctx, e->status, &e->usage);
    return true;
}

void loop_reap(struct loop *loop)
{
    for (struct early_exit e; (e.pid = wait4(-1, &e.status, WNOHANG, &e.usage)) > 0;) {
        if (WIFSTOPPED(e.status))
            continue; /* wait4 also reports a thread that stack/capture has stopped by ptrace */
        e.serial = loop->early_serial++;
        if (!handle_exit(loop, &e) && loop->expectations)
            *PUSH(loop->early, loop->early_count) = e;
    }
}

uint64_t children_expect(struct loop *loop)
{
    loop->expectations++;
    return loop->early_serial;
}

void children_settle(struct loop *loop, uint64_t expectation)
{
    /* Bounds the list when expectations keep overlapping. The oldest exits are dropped, since they
     * are those of orphans. */
    enum { KEPT_MAX = 4096 };
    size_t kept = 0;

    loop->expectations--;
    for (size_t i = 0; i < loop->early_count; i++) {
        struct early_exit e = loop->early[i];
        bool handled = e.serial >= expectation && handle_exit(loop, &e);

        if (!handled && loop->expectations && loop->early_count - i <= KEPT_MAX)
            loop->early[kept++] = e;
    }
    loop->early_count = kept;
}

/* A relayed signal travels as SIGRTMIN, which is queued and so cannot merge with another signal.
 * Its value has the signal's number in the low byte, and the first sender's pid above that. */
void signal_relay(pid_t pid, int number, pid_t sender)
{
    if (sigqueue(pid, SIGRTMIN, (union sigval){.sival_int = sender << 8 | number}) < 0)
        kill(pid, number); /* RLIMIT_SIGPENDING has been reached */
}

struct signal_origin loop_signal_origin(const struct loop *loop)
{
    return loop->origin;
}

static void handle_signal(struct loop *loop, const struct signalfd_siginfo *info)
{
    bool relayed = (int)info->ssi_signo == SIGRTMIN;
    int number = relayed ? info->ssi_int & 31 : (int)info->ssi_signo;

    loop->origin = (struct signal_origin){
        .sender = relayed ? info->ssi_int >> 8 : (pid_t)info->ssi_pid, .relayed = relayed};
    if (number)
        loop->on_signal(loop->signal_ctx, number);
}

static void signals_ready(void *ctx)
{
    struct loop *loop = ctx;
    struct signalfd_siginfo caught[8];
    ssize_t size = read(loop->signals.fd, caught, sizeof caught);

    for (ssize_t i = 0; i < size / (ssize_t)sizeof *caught; i++) {
        if (caught[i].ssi_signo == SIGCHLD)
            loop_reap(loop);
        else if (loop->on_signal)
            handle_signal(loop, &caught[i]);
    }
}

/* Signals are blocked, never ignored, so that a child has only the mask to restore. */
static int take_signals(void)
{
    static const int caught[] = {SIGCHLD, SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                 SIGUSR2, SIGTSTP, SIGALRM, SIGURG,  SIGXCPU};
    struct sigaction hangup;
    sigset_t wanted, blocked;

    sigemptyset(&wanted);
    for (size_t i = 0; i < LENGTH(caught); i++)
        sigaddset(&wanted, caught[i]);
    sigaddset(&wanted, SIGRTMIN);
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* under nohup, SIGHUP stays ignored */
        sigaddset(&wanted, SIGHUP);

    blocked = wanted;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGTTIN);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    for (size_t i = 0; i < LENGTH(caught); i++)
        signal(caught[i], SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    return signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
}

struct loop *loop_new(struct error *err)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    int signals = epoll < 0 ? -1 : take_signals();

    if (signals < 0) {
        fail(err, "cannot make an event loop: %s", explain(errno));
        return NULL;
    }

    struct loop *loop = NEW(struct loop);
    process_reserve_descriptors();
    loop->epoll = epoll;
    loop->woke_us = clock_us();
    loop->timers.prev = loop->timers.next = &loop->timers;
    watch_take(&loop->signals, loop, signals, POLLIN, signals_ready, loop);
    return loop;
}

void loop_on_signal(struct loop *loop, void (*handler)(void *ctx, int number), void *ctx)
{
    loop->on_signal = handler;
    loop->signal_ctx = ctx;
}

bool signal_is_for_ranks(int number)
{
    return number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM || number == SIGURG ||
           number == SIGXCPU;
}

bool signal_asks_to_end(int number)
{
    return number == SIGINT || number == SIGQUIT || number == SIGTERM || number == SIGHUP;
}

/* How much of a wait counts on the loop's clock.
 *
 * No signal handlers are installed, so a wait is interrupted only when the process is stopped and
 * continued, and nothing says when it stopped. Such a wait counts for a little, so that time passes
 * for a job that is stopped again and again. It never counts for enough to make a timer expire
 * before the events of the stop have been read. A stop thus delays timers by at most one wait. */
static uint64_t time_waited_us(uint64_t elapsed_us, int timeout_ms, bool interrupted)
{
    uint64_t timeout_us = timeout_ms < 0 ? elapsed_us : (uint64_t)timeout_ms * 1000;

    return MIN(elapsed_us,
               interrupted ? MIN(timeout_us / 2, LONGEST_TURN_US) : timeout_us + LONGEST_TURN_US);
}

static void wait_for_events(struct loop *loop)
{
    const struct timer *first = loop->timers.next;
    uint64_t slept_us = clock_us();
    int timeout = -1;

    loop->now_us += MIN(slept_us - loop->woke_us, LONGEST_TURN_US);
    if (first != &loop->timers)
        timeout = (int)MIN(first->due - MIN(first->due, loop_now(loop)), LONGEST_WAIT_MS);

    int count = epoll_wait(loop->epoll, loop->pending, BATCH, timeout);
    loop->woke_us = clock_us();
    loop->npending = MAX(count, 0);
    loop->now_us += time_waited_us(loop->woke_us - slept_us, timeout, count < 0);
}

void loop_turn(struct loop *loop)
{
    stall_watch_stop(); /* whatever else can block runs on a worker */
    wait_for_events(loop);
    for (int i = 0; i < loop->npending; i++) {
        struct watch *w = loop->pending[i].data.ptr;

        if (w)
            w->ready(w->ctx);
    }
    loop->npending = 0;

    /* END marks the last timer that is due now. Timers that the callbacks start come after it, so
     * they run on the next turn, after the descriptors have been served. */
    struct timer end = {0};
    timer_start(&end, loop, 0, NULL, NULL);
    for (struct timer *t; (t = loop->timers.next) != &end;) {
        timer_stop(t);
        if (t->expired)
            t->expired(t->ctx);
    }
    timer_stop(&end);
}
