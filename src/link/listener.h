/* The accept loop, for a listening socket of any family. When the process or the system has run out
 * of descriptors, it pauses and then tries again; callers wait in the kernel's queue meanwhile. */
#pragma once

#include "base/loop.h"

/* Either callback may stop the listener and free the listener's owner. */
struct listener_ops {
    /* The callback owns FD, which is non-blocking and close-on-exec. */
    void (*accepted)(void *ctx, int fd);
    void (*starved)(void *ctx, int errnum); /* at the start of each pause; may be NULL */
};

/* Embedded in its owner. A zeroed listener is a stopped one. */
struct listener {
    struct watch watch;
    struct timer pause;
    const struct listener_ops *ops;
    void *ctx;
    bool *stopped; /* tells the accept loop, while it runs, that a callback has stopped it */
};

/* Takes ownership of FD, a non-blocking listening socket. No callback runs before this returns. */
void listener_start_take(struct listener *l, struct loop *loop, int fd,
                         const struct listener_ops *ops, void *ctx);
void listener_stop(struct listener *l); /* closes the socket, if there is one */
