/* Runs a call that can block, such as a name lookup or a file system access, on a thread other than
 * the event loop's. */
#pragma once

#include "base/loop.h"

/* WORK runs on another thread and may touch nothing but what CTX holds for it. DONE then runs on
 * the loop, never before this returns. There is no cancelling: CTX must last until then.
 *
 * One call never waits for another. Threads are kept for later calls and never exit, so a child
 * that WORK starts can be tied to this process by PR_SET_PDEATHSIG. */
void worker_run(struct loop *loop, callback *work, callback *done, void *ctx);
/* Starts the thread for the next worker_run, unless one is idle. For a caller with spare time. */
void worker_get_ready(struct loop *loop);
