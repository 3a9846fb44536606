#include "link/link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALL_READ = 4096, /* for a link that is quiet, or has yet to authenticate */
    LARGE_READ = 256 * 1024,
};

struct link {
    int input, output;
    struct codec *codec;
    struct buf in, out;
    struct buf greeting; /* the one frame that was queued before the handshake ended */
    size_t read_size;
    bool trusted; /* a frame has arrived, so the peer has authenticated */
    bool ended;

    struct loop *loop;
    struct watch reading, writing;
    struct timer read_again;
    const struct link_ops *ops;
    void *ctx;
    /* Set while the frame callback runs: tells take_frames() that the callback detached or freed
     * the link. */
    bool *interrupted;
};

struct link *link_new_take(int input, int output, struct codec *codec)
{
    struct link *link = NEW(struct link);

    *link =
        (struct link){.input = input, .output = output, .codec = codec, .read_size = SMALL_READ};
    if (input != output) { /* muster's sockets are already non-blocking */
        fcntl(input, F_SETFL, O_NONBLOCK);
        fcntl(output, F_SETFL, O_NONBLOCK);
    }
    return link;
}

void link_detach(struct link *link)
{
    watch_release(&link->reading);
    watch_release(&link->writing);
    timer_stop(&link->read_again);
    if (link->interrupted)
        *link->interrupted = true;
    link->interrupted = NULL;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    link_detach(link);
    close(link->input);
    if (link->output != link->input)
        close(link->output);
    link->codec->free(link->codec);
    buf_fini(&link->in);
    buf_fini(&link->out);
    buf_fini(&link->greeting);
    free(link);
}

void link_flush(struct link *link)
{
    /* A failed write is not reported here. The next reads deliver the frames that the peer sent
     * before it closed, and then report the failure. */
    if (link->out.len && buf_write(&link->out, link->output) < 0 && errno != EAGAIN)
        buf_clear(&link->out);

    unsigned writing = link->out.len ? POLLOUT : 0;
    if (link_is_socket(link))
        watch_set(&link->reading, POLLIN | writing);
    else
        watch_set(&link->writing, writing);
}

static void end(struct link *link, const struct error *why, bool refused)
{
    char unread[SMALL_READ];

    link_flush(link);
    link_detach(link);
    link->ended = true;
    /* Closing with input unread would reset the connection, and lose a refusal on its way. */
    if (refused && read(link->input, unread, sizeof unread) < 0)
        errno = 0;
    link->ops->closed(link->ctx, why, refused);
}

static void take_frames(void *ctx)
{
    struct link *link = ctx;
    bool interrupted = false;
    struct span frame;
    struct error why;

    for (;;) {
        enum codec_result result =
            link->codec->open(link->codec, &link->in, &link->out, &frame, &why);

        if (result == CODEC_BROKEN || result == CODEC_REFUSED) {
            end(link, &why, result == CODEC_REFUSED);
            return;
        }
        if (link->greeting.len && link->codec->ready) {
            link_send(link, NO_BYTES, buf_span(&link->greeting));
            buf_fini(&link->greeting);
        }
        if (result == CODEC_MORE)
            break;
        link->trusted = true;
        link->interrupted = &interrupted;
        link->ops->frame(link->ctx, frame);
        if (interrupted)
            return;
        link->interrupted = NULL;
    }
    link_flush(link);
}

static void readable(void *ctx)
{
    struct link *link = ctx;
    ssize_t count = buf_read(&link->in, link->input, link->read_size);
    struct error why;

    if (count == (ssize_t)link->read_size && link->trusted)
        link->read_size = MIN(4 * link->read_size, LARGE_READ);
    if (count > 0 || (count < 0 && errno == EAGAIN) || timer_running(&link->read_again)) {
        take_frames(link);
        return;
    }
    fail(&why, "%s", count == 0 || errno == ECONNRESET ? "the link closed" : strerror(errno));
    end(link, &why, false);
}

static void writable(void *ctx)
{
    link_flush(ctx);
}

void link_poke(struct link *link, struct span bytes)
{
    buf_add(&link->in, bytes);
    timer_start(&link->read_again, link->loop, 0, take_frames, link);
}

void link_attach(struct link *link, struct loop *loop, const struct link_ops *ops, void *ctx)
{
    link_detach(link);
    link->loop = loop;
    link->ops = ops;
    link->ctx = ctx;
    watch_take(&link->reading, loop, link->input, 0, readable, link);
    if (!link_is_socket(link))
        watch_take(&link->writing, loop, link->output, 0, writable, link);
    /* A descriptor that cannot be watched is /dev/null or a regular file. Read it at once, so that
     * the link fails instead of waiting for ever. */
    timer_start(&link->read_again, loop, 0,
                watch_set(&link->reading, POLLIN) ? take_frames : readable, link);
}

void link_send(struct link *link, struct span head, struct span body)
{
    if (link->ended)
        return;
    if (link->codec->ready) {
        link->codec->seal(link->codec, head, body, &link->out);
    } else {
        buf_add(&link->greeting, head);
        buf_add(&link->greeting, body);
    }
}

size_t link_backlog(const struct link *link)
{
    return link->out.len;
}

int link_fd(const struct link *link)
{
    return link->input;
}

bool link_is_socket(const struct link *link)
{
    return link->input == link->output;
}

const struct codec *link_codec(const struct link *link)
{
    return link->codec;
}
