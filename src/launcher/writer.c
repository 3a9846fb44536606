#include "launcher/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/file.h"

enum { STUCK_MS = 400, USUAL_PIPE = 1 << 16, WIDE_PIPE = 1 << 20 };

struct sink {
    struct loop *loop;
    int fd;
    char *name; /* of what is being written, for an error */
    struct buf queue;
    bool busy, abandoned, threaded;
    uint64_t busy_since_ms;
    int error;
    struct watch finished;

    /* The thread's, from START until it signals FINISHED. */
    sem_t start;
    struct buf batch;
    struct table emptied;
    bool flooded;
    int batch_error;
};

struct sink *sink_new(struct loop *loop, int fd, const char *name)
{
    struct sink *s = NEW(struct sink);

    *s = (struct sink){.loop = loop, .fd = fd, .name = xstrdup(name)};
    return s;
}

static int open_file(struct sink *s, struct span path)
{
    bool fresh = !table_put(&s->emptied, path, s);

    free(s->name);
    s->name = span_dup(path);

    char *slash = strrchr(s->name, '/');
    if (fresh && slash && slash != s->name) {
        *slash = '\0';
        file_make_directories(s->name);
        *slash = '/';
    }
    return open(s->name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (fresh ? O_TRUNC : 0), 0666);
}

/* Files are opened for each write, since there may be more of them than descriptors. */
static int write_files(struct sink *s)
{
    for (struct reader r = reader_of(buf_span(&s->batch)); reader_more(&r);) {
        int fd = open_file(s, reader_bytes(&r));
        int error = fd >= 0 && file_write_all(fd, reader_bytes(&r)) ? 0 : errno;

        if (fd >= 0 && close(fd) < 0 && !error)
            error = errno;
        if (error)
            return error;
    }
    return 0;
}

static int write_stream(struct sink *s)
{
    /* Through a pipe of the usual size, we and its reader spend a flood waking each other. */
    if (s->batch.len > USUAL_PIPE && !s->flooded) {
        s->flooded = true;
        fcntl(s->fd, F_SETPIPE_SZ, WIDE_PIPE);
    }
    return file_write_all(s->fd, buf_span(&s->batch)) ? 0 : errno;
}

static void write_batch(struct sink *s)
{
    s->batch_error = s->fd < 0 ? write_files(s) : write_stream(s);
    buf_clear(&s->batch);
}

static void *run(void *ctx)
{
    struct sink *s = ctx;

    for (;;) {
        if (sem_wait(&s->start) < 0)
            continue;
        write_batch(s);
        eventfd_write(s->finished.fd, 1);
    }
    return NULL;
}

static void finished(void *ctx)
{
    struct sink *s = ctx;
    eventfd_t count;

    eventfd_read(s->finished.fd, &count);
    s->busy = false;
    s->error = s->batch_error;
}

static bool start_thread(struct sink *s)
{
    pthread_t thread;
    int fd = s->finished.loop ? s->finished.fd : eventfd(0, EFD_CLOEXEC);

    if (fd < 0)
        return false;
    if (!s->finished.loop)
        watch_take(&s->finished, s->loop, fd, POLLIN, finished, s);
    sem_init(&s->start, 0, 0);
    s->threaded = pthread_create(&thread, NULL, run, s) == 0;
    return s->threaded;
}

void sink_flush(struct sink *s)
{
    if (s->error || s->abandoned)
        buf_clear(&s->queue);
    if (s->busy || s->queue.len == 0)
        return;

    struct buf empty = s->batch;
    s->batch = s->queue;
    s->queue = empty;
    if (s->threaded || start_thread(s)) {
        s->busy = true;
        s->busy_since_ms = loop_now(s->loop);
        sem_post(&s->start);
    } else { /* at a limit, which is probably what we are about to report */
        write_batch(s);
        s->error = s->batch_error;
    }
}

struct buf *sink_queue(struct sink *s)
{
    return &s->queue;
}

size_t sink_backlog(const struct sink *s)
{
    return s->queue.len;
}

bool sink_is_idle(const struct sink *s)
{
    return s->abandoned || (!s->busy && s->queue.len == 0);
}

bool sink_is_stuck(const struct sink *s)
{
    return s->busy && loop_now(s->loop) - s->busy_since_ms >= STUCK_MS;
}

int sink_error(const struct sink *s, struct error *why)
{
    if (s->error)
        fail(why, "cannot write the job's output to %s: %s", s->name, explain(s->error));
    return s->error;
}

void sink_abandon(struct sink *s)
{
    s->abandoned = true;
}
