/* What /proc says of a process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process_stat {
    char state;   /* as ps shows it */
    bool exiting; /* on its way out, though not yet a zombie */
    uint64_t cpu_us, resident_bytes;
    uint64_t start_ticks; /* since the system booted */
};

bool process_stat(pid_t pid, struct process_stat *out); /* false without /proc */
uint64_t process_ticks_now(void); /* what a process that started now would have */
