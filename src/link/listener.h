/* The accept loop, for a listening socket of any family. When the process or the system has run out
 * of descriptors, it pauses and then tries again; callers wait in the kernel's queue meanwhile. */
#pragma once

#include "base/loop.h"

/* Either may stop the listener, and free its owner. */
struct listener_ops {
    void (*accepted)(void *ctx, int fd); /* FD is non-blocking, close-on-exec, and the callee's */
    void (*starved)(void *ctx, int errnum); /* at the start of each pause; may be NULL */
};

/* Embedded in its owner. All zeros is a listener that is stopped. */
struct listener {
    struct watch watch;
    struct timer pause;
    const struct listener_ops *ops;
    void *ctx;
    bool *stopped; /* tells the accept loop, while it runs, that a callback has stopped it */
};

/* FD is non-blocking and listening. No callback runs before this returns. */
void listener_start_take(struct listener *l, struct loop *loop, int fd,
                         const struct listener_ops *ops, void *ctx);
void listener_stop(struct listener *l); /* closes the socket, if there is one */
