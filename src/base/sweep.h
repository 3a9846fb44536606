/* Ends what ranks have left behind. The caller is a subreaper, so every such process is, or soon
 * becomes, its child; nothing but children is ever signalled. One child can be
 * spared, and with it all that is below it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Call before forking the other process that sweeps. SHARED is a zero in memory that both will
 * share, so that each spares what either has named. */
void sweep_enable(pid_t *shared);
pid_t sweep_enabled_by(void);  /* 0 in a process that does not sweep */
void sweep_spare(pid_t child); /* in place of the last one; 0 once that has died */
/* If so, what was below it is now among our children. Ask after finding the child in question. */
bool sweep_spared_has_died(void);
/* Kills and reaps the spared process, if it is our child. No sweep may follow. */
void sweep_end_spared(void);
bool sweep_has_children(void);
/* A child that a worker started is known to be no orphan. Call these from the loop. */
bool sweep_may_have_orphans(void);
bool sweep_may_be_orphan(pid_t child);

/* Sends SIGKILL to each child of which IS_DOOMED says so, and returns how many there were. Reap,
 * and repeat until none. */
size_t sweep_some(bool (*is_doomed)(const void *ctx, pid_t child), const void *ctx);
/* Ends every child, for a process with no loop. False if something would not die in time. */
bool sweep_all(void);

enum { SWEEP_PATIENCE_MS = 10000 }; /* for processes stuck in the kernel */
