/* Gets a thread's registers, and holds it still while its stack is copied. These calls block. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "stack/registers.h"

/* Runs while the thread does not. It must only copy memory. */
typedef void stack_copier(void *ctx, const struct registers *registers);

/* For a thread that is asleep in the kernel, or stopped: the kernel tells its stack pointer and
 * program counter, and the thread is left undisturbed. Sets *CALL to the number of its system call,
 * or to -1. False if the thread is running, or woke up meanwhile. */
bool capture_sleeping(pid_t pid, pid_t tid, long *call, stack_copier *copy, void *ctx);

/* Stops the thread by ptrace, for some tens of microseconds, and gives all its registers. No signal
 * is sent, so nothing stays stopped even if this process is killed. False, with errno set, if
 * tracing is refused, or ETIMEDOUT if the thread is stuck in the kernel. */
bool capture_stopped(pid_t tid, stack_copier *copy, void *ctx);

/* STATE is the thread's letter in /proc. Returns that, but 'R' for a stop by capture_stopped. */
char capture_true_state(pid_t tid, char state);
/* The pid of the thread's tracer; 0 if it has none, or if the tracer is capture_stopped. */
pid_t capture_other_tracer(pid_t tid);
