#include "base/channel.h"

#include <errno.h>

#include "base/reader.h"

enum { SMALL_READ = 8192, LARGE_READ = 256 * 1024, FRAME_MAX = 1 << 30 };

void channel_close(struct channel *c)
{
    watch_close(&c->watch);
    buf_fini(&c->in);
    buf_fini(&c->out);
}

static bool take_frames(struct channel *c)
{
    for (;;) {
        struct reader r = reader_of(buf_span(&c->in));
        uint8_t kind = reader_u8(&r);
        uint32_t length = reader_u32(&r);
        struct span body = reader_take(&r, length);

        if (length > FRAME_MAX)
            return false;
        if (r.failed)
            return true;
        if (!c->ops->frame(c->ctx, kind, body))
            return false;
        buf_consume(&c->in, c->in.len - r.rest.len);
    }
}

static void ready(void *ctx)
{
    struct channel *c = ctx;

    channel_flush(c);
    if (c->held)
        return;

    ssize_t count = buf_read(&c->in, c->watch.fd, c->in.len ? LARGE_READ : SMALL_READ);
    if (count < 0 ? errno == EAGAIN : count > 0 && take_frames(c))
        return;
    channel_close(c);
    c->ops->closed(c->ctx);
}

void channel_open_take(struct channel *c, struct loop *loop, int fd, const struct channel_ops *ops,
                       void *ctx)
{
    *c = (struct channel){.ops = ops, .ctx = ctx};
    watch_take(&c->watch, loop, fd, POLLIN, ready, c);
}

void channel_send(struct channel *c, unsigned kind, struct span body)
{
    if (c->watch.loop) {
        buf_u8(&c->out, kind);
        buf_bytes(&c->out, body);
    }
}

void channel_flush(struct channel *c)
{
    /* A failed write is not reported here. The next read finds the channel closed, after it has
     * delivered the peer's last frames. */
    if (c->out.len && buf_write(&c->out, c->watch.fd) < 0 && errno != EAGAIN)
        buf_clear(&c->out);
    watch_set(&c->watch, (c->held ? 0 : POLLIN) | (c->out.len ? POLLOUT : 0));
}
