#include "ship/receive.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remove.h"
#include "base/worker.h"
#include "link/key.h"
#include "ship/protocol.h"
#include "ship/received.h"

struct receiver {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    const char *host_name;
    struct tmpdirs *dirs;
    char *tmpdir;
    struct buf queue;
    bool busy, freed;
    _Atomic bool stopped;

    /* While BUSY, only the worker thread may use the fields below. */
    struct buf steps;
    char *path;
    struct received received;
    int file; /* -1 between files */
    crypto_onetimeauth_state tag;
    uint64_t total;
    bool begun, in_memory, complete, failed;
    struct error error;
};

struct receiver *receiver_new(struct loop *loop, struct sender to, uint32_t job,
                              const char *host_name, struct tmpdirs *dirs, const char *tmpdir)
{
    struct receiver *r = NEW(struct receiver);

    *r = (struct receiver){
        .loop = loop, .to = to, .job = job, .host_name = host_name, .dirs = dirs, .file = -1};
    xreplace(&r->tmpdir, tmpdir);
    key_use_fast_code();
    return r;
}

static bool close_file(struct receiver *r)
{
    bool closed = r->file < 0 || received_close_file(&r->received, r->file);

    r->file = -1;
    return closed;
}

static bool close_all(struct receiver *r)
{
    bool closed = close_file(r);

    if (r->begun)
        received_close(&r->received);
    r->begun = false;
    return closed;
}

void receiver_free(struct receiver *r)
{
    if (!r)
        return;
    r->stopped = true;
    r->freed = true;
    if (r->busy)
        return;
    close_all(r);
    buf_fini(&r->queue);
    buf_fini(&r->steps);
    free(r->tmpdir);
    free(r->path);
    free(r);
}

static bool cannot_write(const struct receiver *r, struct error *err)
{
    return fail(err, "they need %" PRIu64 " bytes in %s: %s", r->total, r->path, explain(errno));
}

/* Handles SHIP_BEGIN. A second SHIP_BEGIN means that the first shipment was cut short, so the files
 * of the first are removed. */
static bool begin(struct receiver *r, const struct ship_step *step, struct error *err)
{
    struct statfs place;

    if (step->bytes.len != crypto_onetimeauth_KEYBYTES)
        return fail(err, "what arrived is malformed");
    close_all(r);
    if (r->path && !remove_directory(r->path, NULL, err))
        return false;
    free(r->path);
    r->total = step->number;
    crypto_onetimeauth_init(&r->tag, (const uint8_t *)step->bytes.ptr);
    r->path = tmpdir_make(r->dirs, r->tmpdir, MAX(r->total, 1), err);
    r->begun = r->path;
    r->in_memory = r->path && statfs(r->path, &place) == 0 && place.f_type == TMPFS_MAGIC;
    return r->path && (received_open(&r->received, r->path) || cannot_write(r, err));
}

static bool make_entry(struct receiver *r, const struct ship_step *step)
{
    char *path = span_dup(step->bytes);
    mode_t mode = step->number & 0777;
    int directory = r->received.directory;
    bool made = close_file(r) && (step->kind == SHIP_MODE || received_add(&r->received, path));

    if (made && step->kind == SHIP_DIRECTORY) {
        made = mkdirat(directory, path, 0700) == 0;
    } else if (made && step->kind == SHIP_MODE) {
        made = fchmodat(directory, path, mode, 0) == 0;
    } else if (made) {
        r->file = openat(directory, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        made = r->file >= 0 && fchmod(r->file, mode) == 0;
    }
    free(path);
    return made;
}

static bool end(struct receiver *r, struct span theirs, struct error *err)
{
    uint8_t ours[crypto_onetimeauth_BYTES];

    if (!close_all(r))
        return cannot_write(r, err);
    crypto_onetimeauth_final(&r->tag, ours);
    r->complete = span_equal(theirs, BYTES_OF(ours));
    return r->complete || fail(err, "what arrived is not what the launcher read");
}

static bool take_step(struct receiver *r, struct reader *steps, struct error *err)
{
    struct span encoded = steps->rest;
    struct ship_step step = ship_step_decode(steps);

    if (steps->failed || (step.kind != SHIP_BEGIN && !r->begun) ||
        (step.kind == SHIP_DATA && r->file < 0))
        return fail(err, "what arrived is malformed");
    if (step.kind == SHIP_BEGIN)
        return begin(r, &step, err);
    if (step.kind == SHIP_END)
        return end(r, step.bytes, err);
    crypto_onetimeauth_update(&r->tag, (const uint8_t *)encoded.ptr, encoded.len - steps->rest.len);
    return (step.kind == SHIP_DATA ? file_write_all(r->file, step.bytes) : make_entry(r, &step)) ||
           cannot_write(r, err);
}

static void write_steps(void *ctx)
{
    struct receiver *r = ctx;
    struct reader steps = reader_of(buf_span(&r->steps));

    while (!r->failed && !r->stopped && reader_more(&steps))
        r->failed = !take_step(r, &steps, &r->error);
    buf_clear(&r->steps);
}

static void written(void *ctx);

static void write_queue(struct receiver *r)
{
    struct buf empty = r->steps;

    if (r->busy || r->queue.len == 0)
        return;
    r->steps = r->queue;
    r->queue = empty;
    r->busy = true;
    worker_run(r->loop, write_steps, written, r);
}

static void tell_of_other_place(const struct receiver *r)
{
    if (!r->tmpdir ||
        (strncmp(r->path, r->tmpdir, strlen(r->tmpdir)) == 0 && r->path[strlen(r->tmpdir)] == '/'))
        return;

    char *text = xformat("on %s, the shipped files are in %s: --tmpdir %s is missing, full, "
                         "read-only or noexec there",
                         r->host_name, r->path, r->tmpdir);
    message_send(r->to, &(struct message){.type = MSG_NOTE,
                                          .world = r->job,
                                          .note = {.is_notice = true, .text = span_of(text)}});
    free(text);
}

static void written(void *ctx)
{
    struct receiver *r = ctx;

    r->busy = false;
    if (r->freed) {
        receiver_free(r);
    } else if (r->failed && !r->stopped) {
        receiver_stop(r);
        fail_at(&r->error, "cannot ship the files to %s: ", r->host_name);
        message_send(r->to, &(struct message){.type = MSG_FAIL,
                                              .world = r->job,
                                              .error = error_text_of(&r->error)});
    } else if (r->complete && r->queue.len == 0) {
        r->complete = false;
        buf_fini(&r->queue);
        buf_fini(&r->steps);
        tell_of_other_place(r);
        message_send(r->to, &(struct message){.type = MSG_SHIPPED, .world = r->job});
    } else {
        r->complete = false;
        write_queue(r);
    }
}

/* Writes the leading SHIP_DATA steps on the event loop if the files are on tmpfs, where a write
 * cannot block and costs less than a hand-over to the worker. Returns the remaining steps. */
static struct span write_at_once(struct receiver *r, struct span encoded)
{
    struct reader steps = reader_of(encoded), ahead = steps;

    while (r->in_memory && !r->failed && reader_more(&steps) &&
           ship_step_decode(&ahead).kind == SHIP_DATA)
        r->failed = !take_step(r, &steps, &r->error);
    return steps.rest;
}

void receiver_take(struct receiver *r, struct span steps)
{
    if (r->stopped)
        return;
    buf_add(&r->queue, r->busy ? steps : write_at_once(r, steps));
    if (!r->busy)
        written(r);
}

size_t receiver_backlog(const struct receiver *r)
{
    return r->queue.len;
}

void receiver_stop(struct receiver *r)
{
    r->stopped = true;
    buf_clear(&r->queue);
}

bool receiver_is_busy(const struct receiver *r)
{
    return r->busy;
}

const char *receiver_directory(const struct receiver *r)
{
    return r->path;
}
