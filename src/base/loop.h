/* The event loop: descriptors, deadlines, signals and the exits of children.
 *
 * Its clock stands still while the process is stopped, so that no deadline falls due merely because
 * the job was suspended. A callback may stop or free any watch or timer, its own included. */
#pragma once

#include <poll.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/table.h"

typedef void callback(void *ctx);

/* Embedded in its owner. All zeros is a watch with no descriptor. */
struct watch {
    struct loop *loop; /* NULL once closed */
    int fd;
    unsigned events;
    callback *ready;
    void *ctx;
};

/* Embedded in its owner. All zeros is a timer that is not running. */
struct timer {
    struct timer *prev, *next;
    uint64_t due;
    callback *expired;
    void *ctx;
};

typedef void exit_handler(void *ctx, int status, const struct rusage *usage);

/* Embedded in its owner. PID is 0 once the child is reaped or forgotten. */
struct child {
    pid_t pid;
    exit_handler *exited;
    void *ctx;
};

/* A process has one loop; a forked child closes what it inherited and makes its own. The loop takes
 * over the signals that end, stop or continue a process, and those that ranks are passed. */
struct loop *loop_new(struct error *err);
void loop_on_signal(struct loop *loop, void (*handler)(void *ctx, int number), void *ctx);
bool signal_asks_to_end(int number);        /* of those that a handler sees */
bool signal_is_for_ranks(int number);       /* a launcher passes it on */
void loop_turn(struct loop *loop);          /* waits for events and handles them */
uint64_t loop_now(const struct loop *loop); /* milliseconds */
void loop_reap(struct loop *loop);          /* handles exits now, ahead of their SIGCHLD */

/* The watch now owns FD. EVENTS is POLLIN, POLLOUT, both or 0. */
void watch_take(struct watch *w, struct loop *loop, int fd, unsigned events, callback *ready,
                void *ctx);
/* False if the descriptor is of a kind that is always ready, such as a regular file. */
bool watch_set(struct watch *w, unsigned events);
int watch_release(struct watch *w); /* gives the descriptor back */
void watch_close(struct watch *w);

/* EXPIRED may be NULL, for a timer that only wakes the loop. */
void timer_start(struct timer *t, struct loop *loop, uint64_t ms, callback *expired, void *ctx);
void timer_stop(struct timer *t);
bool timer_running(const struct timer *t);

void child_watch(struct child *c, struct loop *loop);
void child_forget(struct child *c, struct loop *loop);
bool child_is_watched(const struct loop *loop, pid_t pid);

/* A child that another thread starts may exit before the loop knows its pid. Between these two
 * calls such exits are kept. Watch the children before the second, which handles those that have
 * exited. */
uint64_t children_expect(struct loop *loop);
void children_settle(struct loop *loop, uint64_t expectation);
