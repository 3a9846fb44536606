#include "daemon/stdin.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

struct feed_reader {
    struct list_link link;
    struct feed *feed;
    struct watch watch;
    size_t taken; /* of what is pending */
};

static struct feed_reader *reader_at(struct list_link *at)
{
    return LIST_ITEM(at, struct feed_reader, link);
}

/* Forgets what every reader has taken. Once the last has gone, input piles up until it stalls. */
static void trim(struct feed *f)
{
    size_t least = f->pending.len;

    if (!f->complete || (f->readers.count == 0 && f->had_readers))
        return;
    for (struct list_link *at = f->readers.first; at; at = at->next)
        least = MIN(least, reader_at(at)->taken);
    for (struct list_link *at = f->readers.first; at; at = at->next)
        reader_at(at)->taken -= least;
    buf_consume(&f->pending, least);
}

static void pour(struct feed *f, struct feed_reader *r)
{
    size_t left = f->pending.len - r->taken;
    ssize_t count = left ? write(r->watch.fd, f->pending.ptr + r->taken, left) : 0;

    if (count > 0)
        r->taken += (size_t)count;
    if ((count < 0 && errno != EAGAIN) || (f->ended && r->taken == f->pending.len)) {
        list_remove(&f->readers, &r->link);
        watch_close(&r->watch);
        free(r);
    } else {
        watch_set(&r->watch, r->taken < f->pending.len ? POLLOUT : 0);
    }
}

static void writable(void *ctx)
{
    struct feed_reader *r = ctx;
    struct feed *f = r->feed;

    pour(f, r);
    trim(f);
}

int feed_open(struct feed *f)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);

    struct feed_reader *r = NEW(struct feed_reader);
    r->feed = f;
    f->had_readers = true;
    list_append(&f->readers, &r->link);
    watch_take(&r->watch, f->loop, ends[1], 0, writable, r);
    pour(f, r);
    return ends[0];
}

void feed_complete(struct feed *f)
{
    f->complete = true;
    trim(f);
}

void feed_add(struct feed *f, struct span bytes)
{
    f->ended |= bytes.len == 0;
    buf_add(&f->pending, bytes);
    for (struct list_link *at = f->readers.first, *next; at; at = next) {
        next = at->next;
        pour(f, reader_at(at));
    }
    trim(f);
}
