/* Kills the processes that ranks have left behind. The calling process is a subreaper, so every
 * such process is, or soon becomes, its child; only children are ever signalled. One child can be
 * spared, which also spares that child's descendants. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Lets this process sweep. Call it before forking the second process that sweeps. SHARED points to
 * a zeroed pid in memory that the two processes share, so that both spare the same child. */
void sweep_enable(pid_t *shared);
pid_t sweep_enabled_by(void);  /* the pid of the process that called sweep_enable(), or 0 */
void sweep_spare(pid_t child); /* replaces the spared child; pass 0 when that child has died */
/* Whether a spared child has died, in which case its descendants have become this process's
 * children. To judge a particular child, find the child first and call this afterwards. */
bool sweep_spared_has_died(void);
/* Kills and reaps the spared process, if it is our child. No sweep may follow. */
void sweep_end_spared(void);
bool sweep_has_children(void);
/* Whether any child, or CHILD, may be an inherited orphan. A child that a worker thread started is
 * known not to be one. Call these only on the loop's thread. */
bool sweep_may_have_orphans(void);
bool sweep_may_be_orphan(pid_t child);

/* Sends SIGKILL to each child for which IS_DOOMED returns true, or to all if IS_DOOMED is NULL,
 * except the spared child. Returns how many were signalled. The caller reaps them and repeats until
 * the result is 0. */
size_t sweep_some(bool (*is_doomed)(const void *ctx, pid_t child), const void *ctx);
/* Kills and reaps every child but the spared one, in a process that has no event loop. Returns
 * false if some child outlasts SWEEP_PATIENCE_MS. */
bool sweep_all(void);

enum { SWEEP_PATIENCE_MS = 10000 }; /* how long to wait for a process stuck in the kernel */
