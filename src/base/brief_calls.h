/* Calls that may block but seldom do, and that come in bursts, such as the starts of a pool's
 * tasks. worker_run would make a thread and a pipe for each call of a burst, and keep them for
 * good. Here a few threads take the calls in turn, and more are added only if those are all stuck.
 */
#pragma once

#include "base/list.h"
#include "base/loop.h"

/* A zeroed struct has no calls. It must last until the last DONE. */
struct brief_calls {
    struct loop *loop;
    struct list waiting;
    unsigned running, extra; /* EXTRA is how many may run beyond the usual number */
    struct timer stuck;
};

/* As worker_run. */
void brief_call(struct brief_calls *all, struct loop *loop, callback *work, callback *done,
                void *ctx);
