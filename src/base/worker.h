/* Runs a call that can block, such as a name lookup or a look at a file system, off the loop. */
#pragma once

#include "base/loop.h"

/* WORK runs on a thread of its own and may touch nothing but what CTX holds for it. DONE then runs
 * on the loop, never before this returns. There is no cancelling: CTX must last until then. */
void worker_run(struct loop *loop, callback *work, callback *done, void *ctx);
