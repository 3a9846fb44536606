#include "pool/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "status/server.h"

enum { SMALL_READ = 8192, LARGE_READ = 256 * 1024, BACKLOG = 4096 };

static socklen_t address_of(const char *name, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};

    int length = snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "muster-pool/%.64s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static int close_with(int fd, int error)
{
    close(fd);
    errno = error;
    return -1;
}

int channel_listen(const char *name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);

    if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, BACKLOG) < 0))
        return close_with(fd, errno);
    return fd;
}

int channel_connect(const char *name)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;
    socklen_t size = address_of(name, &address);

    if (fd < 0)
        return -1;
    if (connect(fd, (struct sockaddr *)&address, size) < 0)
        return close_with(fd, errno);
    if (!status_peer_is_us(fd))
        return close_with(fd, EACCES);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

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

        if (kind > FRAME_MESSAGE || length > MESSAGE_MAX)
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

void channel_send(struct channel *c, enum frame_kind kind, struct span body)
{
    if (c->watch.loop) {
        buf_u8(&c->out, kind);
        buf_bytes(&c->out, body);
    }
}

void channel_send_message(struct channel *c, const struct message *m)
{
    if (c->watch.loop) {
        buf_u8(&c->out, FRAME_MESSAGE);
        message_encode(m, &c->out);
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
