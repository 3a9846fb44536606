#include "ship/receive.h"

#include "base/worker.h"
#include "link/key.h"
#include "ship/results.h"
#include "ship/unpack.h"

struct receiver {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    const char *host_name;
    struct buf queue;
    struct results *results; /* NULL until the ranks are gone */
    bool busy, freed, keeps_results;
    _Atomic bool stopped;

    /* While BUSY, only the worker thread may use the fields below. */
    struct buf steps;
    struct unpacker unpacker;
    bool failed;
    struct error error;
};

struct receiver *receiver_new(struct loop *loop, struct sender to, uint32_t job,
                              const char *host_name, struct tmpdirs *dirs, const char *tmpdir)
{
    struct receiver *r = NEW(struct receiver);

    *r = (struct receiver){
        .loop = loop, .to = to, .job = job, .host_name = host_name, .unpacker.dirs = dirs};
    xreplace(&r->unpacker.tmpdir, tmpdir);
    key_use_fast_code();
    return r;
}

void receiver_free(struct receiver *r)
{
    if (!r)
        return;
    r->stopped = true;
    r->freed = true;
    if (r->busy)
        return;
    results_free(r->results);
    unpacker_fini(&r->unpacker);
    buf_fini(&r->queue);
    buf_fini(&r->steps);
    free(r->unpacker.tmpdir);
    free(r);
}

static void write_steps(void *ctx)
{
    struct receiver *r = ctx;
    struct reader steps = reader_of(buf_span(&r->steps));

    while (!r->failed && !r->stopped && reader_more(&steps))
        r->failed = !unpacker_take(&r->unpacker, &steps, &r->error);
    buf_clear(&r->steps);
}

static void written(void *ctx);

static void write_queue(struct receiver *r)
{
    struct buf empty = r->steps;

    r->steps = r->queue;
    r->queue = empty;
    r->busy = true;
    worker_run(r->loop, write_steps, written, r);
}

static void answer(struct receiver *r)
{
    struct unpacker *u = &r->unpacker;

    if (u->complete && u->warning) {
        char *text = xformat("on %s, the shipped files are in %s: %s", r->host_name, u->directory,
                             u->warning);

        message_send(r->to, &(struct message){.type = MSG_NOTE,
                                              .world = r->job,
                                              .note = {.is_notice = true, .text = span_of(text)}});
        free(text);
    }
    message_send(r->to, &(struct message){
                            .type = MSG_SHIPPED, .world = r->job, .payload = buf_span(&u->answer)});
    buf_fini(&u->answer);
}

static void written(void *ctx)
{
    struct receiver *r = ctx;

    r->busy = false;
    if (r->freed) {
        receiver_free(r);
    } else if (r->stopped) {
        return;
    } else if (r->failed) {
        receiver_stop(r);
        fail_at(&r->error, "cannot ship the files to %s: ", r->host_name);
        message_send(r->to, &(struct message){.type = MSG_FAIL,
                                              .world = r->job,
                                              .error = error_text_of(&r->error)});
    } else if (r->queue.len) {
        write_queue(r);
    } else if (r->unpacker.answer.len) {
        buf_fini(&r->queue);
        buf_fini(&r->steps);
        answer(r);
    }
}

/* Writes the leading SHIP_DATA steps on the event loop if the files are on tmpfs, where a write
 * cannot block and costs less than a hand-over to the worker. Returns the remaining steps. */
static struct span write_at_once(struct receiver *r, struct span encoded)
{
    struct reader steps = reader_of(encoded), ahead = steps;

    while (r->unpacker.in_memory && !r->failed && reader_more(&steps) &&
           ship_step_decode(&ahead).kind == SHIP_DATA)
        r->failed = !unpacker_take(&r->unpacker, &steps, &r->error);
    return steps.rest;
}

void receiver_take(struct receiver *r, struct span steps)
{
    if (r->results)
        results_take(r->results, steps);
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

bool receiver_return_results(struct receiver *r)
{
    const struct unpacker *u = &r->unpacker;

    if (!u->complete || !u->terms.fetch.count)
        return false;
    if (!r->results)
        r->results = results_new(r->loop, r->to, r->job, u->directory, &u->terms.fetch);
    if (r->keeps_results)
        results_keep(r->results);
    return !results_are_settled(r->results);
}

void receiver_keep_results(struct receiver *r)
{
    if (r)
        r->keeps_results = true;
}

const char *receiver_directory(const struct receiver *r)
{
    return r->unpacker.directory;
}
