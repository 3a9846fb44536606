/* The event loop: descriptors, deadlines, signals and the exits of children.
 *
 * Its clock counts at most a second of the time for which the process is stopped, so that no
 * deadline falls due merely because the job was suspended. A callback may stop or free any watch or
 * timer, its own included. */
#pragma once

#include <poll.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/table.h"

typedef void callback(void *ctx);

/* A descriptor that the loop watches. Embedded in its owner; a zeroed watch has no descriptor. */
struct watch {
    struct loop *loop; /* NULL once closed */
    int fd;
    unsigned events;
    callback *ready;
    void *ctx;
};

/* A one-shot timer. Embedded in its owner; a zeroed timer is not running. */
struct timer {
    struct timer *prev, *next;
    uint64_t due;
    callback *expired;
    void *ctx;
};

typedef void exit_handler(void *ctx, int status, const struct rusage *usage);

/* A child process whose exit the loop reports. Embedded in its owner. PID is 0 once the child is
 * reaped or forgotten. */
struct child {
    pid_t pid;
    exit_handler *exited;
    void *ctx;
};

/* A process has one loop; a forked child closes what it inherited and makes its own. The loop takes
 * over the signals that end or suspend a process, and the signals that are forwarded to ranks. */
struct loop *loop_new(struct error *err);
void loop_on_signal(struct loop *loop, void (*handler)(void *ctx, int number), void *ctx);
bool signal_asks_to_end(int number);        /* SIGINT, SIGQUIT, SIGTERM or SIGHUP */
bool signal_is_for_ranks(int number);       /* whether the launcher forwards it to the ranks */
void loop_turn(struct loop *loop);          /* waits for events and handles them */
uint64_t loop_now(const struct loop *loop); /* milliseconds */
void loop_reap(struct loop *loop);          /* handles exits now, ahead of their SIGCHLD */

struct signal_origin {
    pid_t sender; /* the process that first sent the signal; 0 for the kernel */
    bool relayed; /* SENDER signalled another process, which then called signal_relay() */
};

/* Where the signal came from that the handler is being called for. */
struct signal_origin loop_signal_origin(const struct loop *loop);
/* Sends a signal that came from SENDER on to the loop of the process PID. */
void signal_relay(pid_t pid, int number, pid_t sender);

/* The watch now owns FD. EVENTS is POLLIN, POLLOUT, both or 0. */
void watch_take(struct watch *w, struct loop *loop, int fd, unsigned events, callback *ready,
                void *ctx);
/* Changes the events to wait for. Returns false if the descriptor cannot be watched because it is
 * always ready, as a regular file is. */
bool watch_set(struct watch *w, unsigned events);
int watch_release(struct watch *w); /* stops watching, and returns the descriptor still open */
void watch_close(struct watch *w);

/* EXPIRED may be NULL, for a timer that only wakes the loop. */
void timer_start(struct timer *t, struct loop *loop, uint64_t ms, callback *expired, void *ctx);
void timer_stop(struct timer *t);
bool timer_running(const struct timer *t);

void child_watch(struct child *c, struct loop *loop);
void child_forget(struct child *c, struct loop *loop);
bool child_is_watched(const struct loop *loop, pid_t pid);

/* A child that another thread starts may exit before the loop knows its pid. Call children_expect()
 * before starting such children, and the loop keeps the exits that it cannot match. Then call
 * child_watch() for each child, and pass the value that children_expect() returned to
 * children_settle(), which reports the kept exits. */
uint64_t children_expect(struct loop *loop);
void children_settle(struct loop *loop, uint64_t expectation);
