/* Takes the stacks of another process's threads, with nothing but this file: no debugger is needed.
 * Native and Python frames come in one stack. These calls block, so they belong on a worker. */
#pragma once

#include "stack/python.h"
#include "stack/unwind.h"

/* A process that is open for reading. It must not be moved. */
struct tracee {
    struct address_space space;
    struct python python;
    bool has_python;
    int refusal; /* the errno with which the kernel refused to show its memory, or 0 */
};

/* MODULES is as in stack/modules.h. A refusal is reported by backtrace_take. */
void tracee_open(struct tracee *t, pid_t pid, struct table *modules);
void tracee_close(struct tracee *t);

struct thread_state {
    char letter;     /* as ps shows it; 0 if the thread has gone */
    bool is_waiting; /* it sleeps until another thread or process acts, and not merely for a time */
};

/* Adds the thread's frames to OUT, as in stack/frames.h. If some or all are missing, a note says
 * why. */
struct thread_state backtrace_take(struct tracee *t, pid_t tid, struct buf *out);
/* Adds only the FRAME_KERNEL, if there is one. This reads neither the process's memory nor its
 * files. */
void backtrace_add_wchan(pid_t tid, struct buf *out);
