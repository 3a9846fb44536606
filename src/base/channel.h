/* Frames over a local, non-blocking socket. A frame is a u8 kind, a u32 length and a body. */
#pragma once

#include "base/buf.h"
#include "base/loop.h"

enum { CHANNEL_CONGESTED = 256 * 1024 }; /* bytes that wait to be written */

struct channel_ops {
    bool (*frame)(void *ctx, unsigned kind, struct span body); /* false closes the channel */
    void (*closed)(void *ctx);                                 /* may free the channel */
};

struct channel {
    struct watch watch;
    struct buf in, out;
    bool held; /* nothing is read for now */
    const struct channel_ops *ops;
    void *ctx;
};

void channel_open_take(struct channel *c, struct loop *loop, int fd, const struct channel_ops *ops,
                       void *ctx);
void channel_close(struct channel *c);

void channel_send(struct channel *c, unsigned kind, struct span body);
void channel_flush(struct channel *c); /* call before each wait */
