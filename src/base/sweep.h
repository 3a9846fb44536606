/* Ends what ranks have left behind. The caller is a subreaper, so every such process is, or soon
 * becomes, its child; nothing but children is ever signalled. Agents and what they started, such as
 * ssh's ControlPersist master, are spared. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Sends SIGKILL to each child, and returns how many there were. Reap, and repeat until none. */
size_t sweep_once(void);
/* The same to the end, for a process with no loop. False if something would not die in time. */
bool sweep_all(void);

enum { SWEEP_PATIENCE_MS = 10000 }; /* for processes stuck in the kernel */
