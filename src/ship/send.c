#include "ship/send.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <unistd.h>

#include "base/worker.h"
#include "link/key.h"

enum {
    CHUNK = 64000, /* bytes of steps in a message; this fits a frame, so no host reassembles it */
    BATCH = 4,     /* messages that are read and sent together, so that hosts wake less often */
};

struct shipment {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    struct buf hosts;
    bool busy, listed, rewind, sending, freed;
    uint64_t sent;

    /* While BUSY, only the worker thread may use the fields below. */
    struct manifest manifest;
    size_t next;
    int file; /* -1 between files */
    uint64_t left, read;
    crypto_onetimeauth_state tag;
    struct buf messages[BATCH], data;
    bool finished, failed;
    struct error error;
};

static void close_file(struct shipment *s)
{
    if (s->file >= 0)
        close(s->file);
    s->file = -1;
}

void shipment_free(struct shipment *s)
{
    if (!s)
        return;
    s->freed = true;
    s->manifest.cancelled = true;
    if (s->busy)
        return;
    close_file(s);
    manifest_fini(&s->manifest);
    buf_fini(&s->hosts);
    for (size_t i = 0; i < BATCH; i++)
        buf_fini(&s->messages[i]);
    buf_fini(&s->data);
    free(s);
}

static void worked(void *ctx)
{
    struct shipment *s = ctx;

    s->busy = false;
    s->listed |= !s->failed;
    if (s->freed)
        shipment_free(s);
}

static void work(struct shipment *s, callback *what)
{
    s->busy = true;
    worker_run(s->loop, what, worked, s);
}

static void list_files(void *ctx)
{
    struct shipment *s = ctx;

    s->failed = !manifest_make(&s->manifest, &s->error);
}

struct shipment *shipment_new(struct loop *loop, const struct ship_request *request)
{
    struct shipment *s = NEW(struct shipment);

    s->loop = loop;
    s->file = -1;
    key_use_fast_code();
    manifest_init(&s->manifest, request);
    work(s, list_files);
    return s;
}

bool shipment_has_failed(const struct shipment *s, struct error *why)
{
    if (s->busy || !s->failed)
        return false;
    *why = s->error;
    return true;
}

const struct apps *shipment_apps(const struct shipment *s)
{
    return s->listed ? &s->manifest.apps : NULL;
}

static void add_step(struct shipment *s, struct ship_step step, struct buf *steps)
{
    size_t start = steps->len;

    ship_step_encode(&step, steps);
    crypto_onetimeauth_update(&s->tag, (const uint8_t *)steps->ptr + start, steps->len - start);
}

static bool read_data(struct shipment *s, struct buf *steps, struct error *err)
{
    const char *source = s->manifest.items[s->next - 1].source;

    buf_clear(&s->data);

    ssize_t count = buf_read(&s->data, s->file, CHUNK);
    if (count < 0)
        return fail(err, "cannot ship %s: %s", source, explain(errno));
    if ((uint64_t)count > s->left || (count == 0 && s->left))
        return fail(err, "cannot ship %s: its size has changed", source);
    s->left -= (uint64_t)count;
    s->read += (uint64_t)count;
    if (count == 0)
        close_file(s);
    else
        add_step(s, (struct ship_step){SHIP_DATA, .bytes = buf_span(&s->data)}, steps);
    return true;
}

static bool open_item(struct shipment *s, struct buf *steps, struct error *err)
{
    const struct item *item = &s->manifest.items[s->next++];

    if (item->step == SHIP_FILE && (s->file = open(item->source, O_RDONLY | O_CLOEXEC)) < 0)
        return fail(err, "cannot ship %s: %s", item->source, explain(errno));
    s->left = item->size;
    add_step(s, (struct ship_step){item->step, item->mode, span_of(item->path)}, steps);
    return true;
}

static void fill_message(struct shipment *s, struct buf *steps)
{
    uint8_t tag[crypto_onetimeauth_BYTES];

    while (!s->failed && !s->finished && steps->len < CHUNK) {
        if (s->file >= 0) {
            s->failed = !read_data(s, steps, &s->error);
        } else if (s->next < s->manifest.count) {
            s->failed = !open_item(s, steps, &s->error);
        } else {
            crypto_onetimeauth_final(&s->tag, tag);
            ship_step_encode(&(struct ship_step){SHIP_END, .bytes = BYTES_OF(tag)}, steps);
            s->finished = true;
        }
    }
}

static void read_some(void *ctx)
{
    struct shipment *s = ctx;

    for (size_t i = 0; i < BATCH; i++)
        fill_message(s, &s->messages[i]);
}

void shipment_start(struct shipment *s, struct sender to, uint32_t job, struct span hosts)
{
    s->to = to;
    s->job = job;
    buf_clear(&s->hosts);
    buf_add(&s->hosts, hosts);
    s->rewind = s->sending = true;
    s->sent = 0;
}

static void rewind_files(struct shipment *s)
{
    struct key key;

    close_file(s);
    s->next = 0;
    s->read = 0;
    s->rewind = s->finished = false;
    for (size_t i = 0; i < BATCH; i++)
        buf_clear(&s->messages[i]);
    random_fill(&key, sizeof key);
    crypto_onetimeauth_init(&s->tag, key.bytes);
    ship_step_encode(&(struct ship_step){SHIP_BEGIN, s->manifest.bytes, BYTES_OF(key)},
                     s->messages);
}

void shipment_advance(struct shipment *s)
{
    if (s->busy || s->failed || !s->sending)
        return;
    if (s->rewind)
        rewind_files(s);
    for (struct buf *steps = s->messages; steps < s->messages + BATCH && steps->len; steps++) {
        message_send(s->to, &(struct message){.type = MSG_SHIP,
                                              .world = s->job,
                                              .hosts = buf_span(&s->hosts),
                                              .payload = buf_span(steps)});
        buf_clear(steps);
    }
    s->sent = s->read;
    s->sending = !s->finished;
    if (s->sending)
        work(s, read_some);
}

void shipment_describe(const struct shipment *s, struct buf *out)
{
    if (s->listed)
        buf_printf(out, "%" PRIu64 "%% of %.1f MB sent", 100 * s->sent / MAX(s->manifest.bytes, 1),
                   (double)s->manifest.bytes / 1e6);
    else
        buf_puts(out, "still being listed");
}
