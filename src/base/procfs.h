/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buf.h"

struct process_stat {
    char state;   /* as ps shows it */
    bool exiting; /* on its way out, though not yet a zombie */
    bool is_fork; /* it has not called exec since it was forked */
    uint64_t cpu_us, resident_bytes;
    uint64_t reaped_cpu_us; /* of the children that it has waited for */
    uint64_t start_ticks;   /* since the system booted */
    uint64_t threads;
    uint64_t code_address; /* 0 in the middle of an exec, and once its first thread has exited */
};

bool process_stat(pid_t pid, struct process_stat *out); /* false without /proc */
bool process_catches(pid_t pid, int signal);            /* it has a handler for it */
uint64_t process_ticks_now(void); /* what a process that started now would have */

/* Signal N is bit N - 1 of each. */
struct signal_masks {
    uint64_t blocked, ignored, caught;
};

struct signal_masks process_signals(pid_t pid);
/* Whether the base name of its executable is among NAMES, as span_among reads them. */
bool process_runs_one_of(pid_t pid, const char *names);
/* Adds its name, as ps shows it. Arguments are left out, since they may hold secrets. */
void process_name(pid_t pid, struct buf *out);

/* All zeros is empty. The owner frees V. */
struct pids {
    pid_t *v;
    size_t count;
};

void pids_add(struct pids *pids, pid_t pid);
bool pids_have(const struct pids *pids, pid_t pid);
void process_children(pid_t pid, struct pids *out); /* adds those of all its threads */

struct process_usage {
    uint64_t cpu_us;     /* of them all */
    uint64_t peak_bytes; /* of the largest */
};

/* So far, of a process and its live descendants. All zeros if it has no child. */
struct process_usage process_family_usage(pid_t pid);
