/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_stat {
    char state;   /* as ps shows it */
    bool exiting; /* on its way out, though not yet a zombie */
    uint64_t cpu_us, resident_bytes;
    uint64_t reaped_cpu_us; /* of the children that it has waited for */
    uint64_t start_ticks;   /* since the system booted */
    uint64_t threads;
    uint64_t code_address; /* 0 in the middle of an exec, and once its first thread has exited */
};

bool process_stat(pid_t pid, struct process_stat *out); /* false without /proc */
bool process_catches(pid_t pid, int signal);            /* it has a handler for it */
uint64_t process_ticks_now(void); /* what a process that started now would have */

struct process_usage {
    uint64_t cpu_us;     /* of them all */
    uint64_t peak_bytes; /* of the largest */
};

/* So far, of a process and its live descendants. All zeros if it has no child. */
struct process_usage process_family_usage(pid_t pid);
