#include "console/writer.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { STUCK_MS = 400, USUAL_PIPE = 1 << 16, WIDE_PIPE = 1 << 20 };

struct writer {
    struct loop *loop;
    int fd;
    char *name;       /* of the stream or file being written, for errors */
    struct buf queue; /* of pieces */
    size_t
        last_length; /* the offset in QUEUE of the last piece's length; 0 if no text may join it */
    struct buf last_prefix;
    bool busy, abandoned, threaded;
    uint64_t busy_since_ms;
    uint64_t batches_begun, batches_written;
    int error;
    struct watch finished;

    /* The thread owns the fields below from START until it signals FINISHED. */
    sem_t start;
    struct buf batch, lines;
    struct table emptied; /* the files that have had their first piece */
    bool flooded;         /* the pipe has been widened */
    int batch_error;
};

struct writer *writer_new(struct loop *loop, int fd, const char *name)
{
    struct writer *w = NEW(struct writer);

    *w = (struct writer){.loop = loop, .fd = fd, .name = xstrdup(name)};
    return w;
}

/* Renames an old file to PATH.tryN. Devices, pipes and links stay, since the user put them there.
 */
static bool set_aside(const char *path)
{
    struct stat file;
    char *aside = NULL;
    unsigned number = 0;

    if (lstat(path, &file) < 0 || !S_ISREG(file.st_mode))
        return true;
    do {
        free(aside);
        aside = xformat("%s.try%u", path, ++number);
    } while (lstat(aside, &file) == 0);

    bool moved = rename(path, aside) == 0;
    free(aside);
    return moved;
}

static int open_file(struct writer *w, struct span path, bool keeps_old)
{
    bool fresh = !table_put(&w->emptied, path, w);

    free(w->name);
    w->name = span_dup(path);

    char *slash = strrchr(w->name, '/');
    int folder_error = 0;
    if (fresh && slash && slash != w->name) {
        *slash = '\0';
        folder_error = file_make_directories(w->name) ? 0 : errno;
        *slash = '/';
    }
    if (fresh && keeps_old && !set_aside(w->name))
        return -1;

    int fd = open(w->name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (fresh ? O_TRUNC : 0), 0666);
    if (fd < 0 && errno == ENOENT && folder_error)
        errno = folder_error; /* the reason why the folder is missing */
    return fd;
}

static bool write_lines(struct writer *w, int fd, struct piece p)
{
    if (p.prefix.len == 0)
        return file_write_all(fd, p.text);
    buf_clear(&w->lines);
    for (; p.text.len; p.mid_line = false) {
        const char *end = memchr(p.text.ptr, '\n', p.text.len);

        buf_add(&w->lines, p.mid_line ? NO_BYTES : p.prefix);
        buf_add(&w->lines, span_take(&p.text, end ? (size_t)(end - p.text.ptr) + 1 : p.text.len));
        if (w->lines.len < WIDE_PIPE && p.text.len)
            continue;
        if (!file_write_all(fd, buf_span(&w->lines)))
            return false;
        buf_clear(&w->lines);
    }
    return true;
}

/* Files are opened for each piece, since there may be more of them than descriptors. */
static int write_piece(struct writer *w, struct piece piece)
{
    int fd = w->fd < 0 ? open_file(w, piece.path, piece.keeps_old) : w->fd;
    int error = fd >= 0 && write_lines(w, fd, piece) ? 0 : errno;

    return w->fd < 0 && fd >= 0 && close(fd) < 0 && !error ? errno : error;
}

static void write_batch(struct writer *w)
{
    struct reader r = reader_of(buf_span(&w->batch));
    struct piece piece = {0};

    /* With heavy output and a pipe of the usual size, most time goes to waking the other end. */
    if (w->fd >= 0 && w->batch.len > USUAL_PIPE && !w->flooded) {
        w->flooded = true;
        fcntl(w->fd, F_SETPIPE_SZ, WIDE_PIPE);
    }
    while (reader_more(&r) && !w->batch_error) {
        piece.path = reader_bytes(&r);
        piece.mid_line = reader_u8(&r);
        piece.keeps_old = reader_u8(&r);
        piece.is_last = reader_u8(&r);
        if (reader_u8(&r)) /* the prefix has changed */
            piece.prefix = reader_bytes(&r);
        piece.text = reader_bytes(&r);
        if (piece.is_last)
            table_remove(&w->emptied, piece.path);
        else
            w->batch_error = write_piece(w, piece);
    }
    buf_clear(&w->batch);
}

static void *run(void *ctx)
{
    struct writer *w = ctx;

    for (;;) {
        if (sem_wait(&w->start) < 0)
            continue;
        write_batch(w);
        eventfd_write(w->finished.fd, 1);
    }
    return NULL;
}

static void end_batch(struct writer *w)
{
    w->busy = false;
    w->error = w->batch_error;
    w->batches_written += !w->error;
}

static void finished(void *ctx)
{
    struct writer *w = ctx;
    eventfd_t count;

    eventfd_read(w->finished.fd, &count);
    end_batch(w);
}

static bool start_thread(struct writer *w)
{
    pthread_t thread;
    int fd = w->finished.loop ? w->finished.fd : eventfd(0, EFD_CLOEXEC);

    if (fd < 0)
        return false;
    if (!w->finished.loop)
        watch_take(&w->finished, w->loop, fd, POLLIN, finished, w);
    sem_init(&w->start, 0, 0);
    w->threaded = pthread_create(&thread, NULL, run, w) == 0;
    return w->threaded;
}

void writer_flush(struct writer *w)
{
    if (w->error || w->abandoned) {
        buf_clear(&w->queue);
        w->last_length = 0;
    }
    if (w->busy || w->queue.len == 0)
        return;

    struct buf empty = w->batch;
    w->batch = w->queue;
    w->queue = empty;
    w->last_length = 0;
    w->batches_begun++;
    buf_clear(&w->last_prefix);
    if (w->threaded || start_thread(w)) {
        w->busy = true;
        w->busy_since_ms = loop_now(w->loop);
        sem_post(&w->start);
    } else { /* out of threads or descriptors, which is probably what this output reports */
        write_batch(w);
        end_batch(w);
    }
}

void writer_add(struct writer *w, struct piece piece)
{
    bool new_prefix = !span_equal(piece.prefix, buf_span(&w->last_prefix));

    if (!w->last_length || new_prefix) {
        buf_bytes(&w->queue, piece.path);
        buf_u8(&w->queue, piece.mid_line);
        buf_u8(&w->queue, piece.keeps_old);
        buf_u8(&w->queue, piece.is_last);
        buf_u8(&w->queue, new_prefix);
        if (new_prefix) {
            buf_bytes(&w->queue, piece.prefix);
            buf_clear(&w->last_prefix);
            buf_add(&w->last_prefix, piece.prefix);
        }
        w->last_length = w->queue.len;
        buf_u32(&w->queue, 0);
    }
    buf_add(&w->queue, piece.text);

    uint32_t length = htobe32((uint32_t)(w->queue.len - w->last_length - sizeof length));
    memcpy(w->queue.ptr + w->last_length, &length, sizeof length);
    if (w->fd < 0)
        w->last_length = 0;
}

uint64_t writer_mark(const struct writer *w)
{
    return w->error || w->abandoned ? UINT64_MAX : w->batches_begun + (w->queue.len > 0);
}

enum delivery writer_delivery(const struct writer *w, uint64_t mark)
{
    if (mark <= w->batches_written)
        return DELIVERY_DONE;
    return w->error || w->abandoned ? DELIVERY_FAILED : DELIVERY_PENDING;
}

size_t writer_backlog(const struct writer *w)
{
    return w->queue.len;
}

bool writer_is_idle(const struct writer *w)
{
    return w->abandoned || (!w->busy && w->queue.len == 0);
}

bool writer_is_busy(const struct writer *w)
{
    return w->busy;
}

bool writer_is_stuck(const struct writer *w)
{
    return w->busy && loop_now(w->loop) - w->busy_since_ms >= STUCK_MS;
}

int writer_error(const struct writer *w, struct error *why)
{
    if (w->error)
        fail(why, "cannot write the job's output to %s: %s", w->name, explain(w->error));
    return w->error;
}

void writer_abandon(struct writer *w)
{
    w->abandoned = true;
}
