/* Looks at every thread and child process of a rank, and keeps those that explain what the rank is
 * doing. These calls block. MODULES is as in stack/modules.h. */
#pragma once

#include "stack/backtrace.h"

/* The process that runs a rank's program. ROOT is the process that muster started, which may be a
 * wrapper. The program is that of the largest descendant, which may itself be a forked worker. */
pid_t rank_main_process(pid_t root);

/* The thread that holds a rank up. It is the main thread, unless that merely waits for another. */
struct focus {
    pid_t tid;
    char state; /* as ps shows it */
};

/* Adds the stack of the focus, and then those of the other threads that are not idle. */
struct focus rank_take_stacks(pid_t main_process, struct table *modules, struct buf *out);
