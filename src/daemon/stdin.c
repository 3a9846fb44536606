#include "daemon/stdin.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/spawn.h"

struct feed_reader {
    struct list_link link;
    struct stdin_feed *feed;
    uint32_t rank;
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

static void reader_free(struct list *list, struct feed_reader *r)
{
    list_remove(list, &r->link);
    watch_close(&r->watch);
    free(r);
}

void stdin_feed_fini(struct stdin_feed *f)
{
    LIST_FOR_EACH (r, &f->readers, struct feed_reader, link)
        reader_free(&f->readers, r);
    LIST_FOR_EACH (r, &f->held, struct feed_reader, link)
        reader_free(&f->held, r);
    buf_fini(&f->pending);
}

static void pour(struct stdin_feed *f, struct feed_reader *r)
{
    size_t left = f->pending.len - r->taken;
    ssize_t count = left ? write(r->watch.fd, f->pending.ptr + r->taken, left) : 0;

    if (count > 0)
        r->taken += (size_t)count;
    if ((count < 0 && errno != EAGAIN) || (f->ended && r->taken == f->pending.len))
        reader_free(&f->readers, r);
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

static struct feed_reader *reader_new_take(struct stdin_feed *f, struct list *list, uint32_t rank,
                                           int fd)
{
    struct feed_reader *r = NEW(struct feed_reader);

    *r = (struct feed_reader){.feed = f, .rank = rank};
    list_append(list, &r->link);
    watch_take(&r->watch, f->loop, fd, 0, writable, r);
    return r;
}

int stdin_feed_open(struct stdin_feed *f, uint32_t rank)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    pour(f, reader_new_take(f, &f->readers, rank, ends[1]));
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

int stdin_open_empty(void)
{
    int fd = process_empty_input();

    /* The kernel charges a user for the size of each pipe, and past a limit makes new ones small.
     */
    if (fd >= 0)
        fcntl(fd, F_SETPIPE_SZ, 4096);
    return fd;
}

int stdin_reopen(pid_t pid)
{
    char path[32], target[8] = "";
    struct stat file;

    /* The link is read first, because opening a file could block. */
    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    if (readlink(path, target, sizeof "pipe:" - 1) < 0 || strcmp(target, "pipe:") != 0)
        return -1;

    int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || (fstat(fd, &file) == 0 && S_ISFIFO(file.st_mode)))
        return fd;
    close(fd);
    return -1;
}

static struct feed_reader *find_reader(const struct list *list, uint32_t rank)
{
    LIST_FOR_EACH (r, list, struct feed_reader, link)
        if (r->rank == rank)
            return r;
    return NULL;
}

/* A rank that the launcher still feeds is left to get the end of the launcher's stdin. */
void stdin_feed_hold(struct stdin_feed *f, uint32_t rank, pid_t pid)
{
    int fd = find_reader(&f->readers, rank) || find_reader(&f->held, rank) ? -1 : stdin_reopen(pid);

    if (fd >= 0)
        reader_new_take(f, &f->held, rank, fd);
}

void stdin_feed_end(struct stdin_feed *f, uint32_t rank)
{
    struct feed_reader *fed = find_reader(&f->readers, rank), *held = find_reader(&f->held, rank);

    if (held)
        reader_free(&f->held, held);
    if (fed) {
        reader_free(&f->readers, fed);
        trim(f);
    }
}
