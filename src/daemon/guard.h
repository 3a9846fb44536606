/* muster-guard: the daemon's small parent. If the daemon dies, or stays stopped, the guard kills
 * what the ranks left and removes the job's files. The daemon does the same for the guard. */
#pragma once

#include "daemon/cleanup.h"

/* For a process that was exec'd, and so may have children that are not the job's, as after
 * `helper & exec muster`. A process with such children stays behind as their parent, passing on
 * signals and the exit status, and this returns true in a new child. Call it before guard_start. */
bool guard_leave_children(void);

/* Turns this process into the guard, and returns in its child, the daemon. The guard closes
 * LINK_FD, unless that is -1, and in the end exits with the daemon's status. Unless PARENT is 0,
 * the death of that process, which forked this one, counts as a SIGTERM. */
struct host_files *guard_start(int link_fd, pid_t parent);
