#include "daemon/stdin.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct feed_reader {
    struct list_link link;
    struct stdin_feed *feed;
    struct watch watch;
    size_t taken; /* how much of the feed's pending input this rank has been given */
};

/* Forgets what every reader has taken, and lets the launcher send more. */
static void trim(struct stdin_feed *f)
{
    size_t least = f->pending.len;

    if (!f->complete)
        return;
    LIST_FOR_EACH (r, &f->readers, struct feed_reader, link)
        least = MIN(least, r->taken);
    LIST_FOR_EACH (r, &f->readers, struct feed_reader, link)
        r->taken -= least;
    buf_consume(&f->pending, least);
    f->taken += least;

    uint64_t report = f->readers.count ? f->taken - f->taken % STDIN_STEP : STDIN_UNWANTED;
    if (report == f->reported || f->ended || f->taken == 0)
        return;
    f->reported = report;
    message_send(f->to, &(struct message){MSG_STDIN_TAKEN, f->world, .input = {report}});
}

static void reader_free(struct stdin_feed *f, struct feed_reader *r)
{
    list_remove(&f->readers, &r->link);
    watch_close(&r->watch);
    free(r);
}

void stdin_feed_fini(struct stdin_feed *f)
{
    LIST_FOR_EACH (r, &f->readers, struct feed_reader, link)
        reader_free(f, r);
    buf_fini(&f->pending);
}

static void pour(struct stdin_feed *f, struct feed_reader *r)
{
    size_t left = f->pending.len - r->taken;
    ssize_t count = left ? write(r->watch.fd, f->pending.ptr + r->taken, left) : 0;

    if (count > 0)
        r->taken += (size_t)count;
    if ((count < 0 && errno != EAGAIN) || (f->ended && r->taken == f->pending.len))
        reader_free(f, r);
    else
        watch_set(&r->watch, r->taken < f->pending.len ? POLLOUT : 0);
}

static void writable(void *ctx)
{
    struct feed_reader *r = ctx;
    struct stdin_feed *f = r->feed;

    pour(f, r);
    trim(f);
}

int stdin_feed_open(struct stdin_feed *f)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);

    struct feed_reader *r = NEW(struct feed_reader);
    r->feed = f;
    list_append(&f->readers, &r->link);
    watch_take(&r->watch, f->loop, ends[1], 0, writable, r);
    pour(f, r);
    return ends[0];
}

void stdin_feed_complete(struct stdin_feed *f)
{
    f->complete = true;
    trim(f);
}

void stdin_feed_add(struct stdin_feed *f, const struct msg_input *input)
{
    uint64_t have = f->taken + f->pending.len;
    struct span bytes = input->bytes;

    if (input->offset > have)
        return;
    f->ended |= bytes.len == 0 && input->offset == have;
    span_take(&bytes, have - input->offset); /* some is sent again after a re-attachment */
    buf_add(&f->pending, bytes);
    LIST_FOR_EACH (r, &f->readers, struct feed_reader, link)
        pour(f, r);
    trim(f);
}
