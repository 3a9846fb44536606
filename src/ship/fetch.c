#include "ship/fetch.h"

#include "base/log.h"
#include "base/worker.h"
#include "placement/host_set.h"
#include "ship/save.h"

enum host_state {
    HOST_IDLE,     /* it has nothing to send */
    HOST_EXPECTED, /* it has yet to say whether it has */
    HOST_READY,
    HOST_SAVED,
    HOST_REFUSED, /* its results could not be saved */
};

struct fetcher {
    struct loop *loop;
    struct sender to;
    const uint32_t *job;
    const struct hosts *hosts;
    struct buf states; /* an enum host_state for each host */
    uint32_t host;     /* no host before this one is expected or ready */
    uint64_t batches;  /* that HOST has been asked for; 0 unless it is sending */
    struct buf queue;  /* the next batch */
    bool busy, freed, failed;
    bool had_results; /* some host had, or may have had, a file that matches */

    /* While BUSY, only the worker thread may use the fields below. */
    char *target, *host_name;
    struct strv patterns;
    struct saver saver;
    struct buf steps;
    bool is_saving;
    struct error error;
};

struct fetcher *fetcher_new(struct loop *loop, struct sender to, const uint32_t *job,
                            const struct hosts *hosts, const char *target,
                            const struct strv *patterns)
{
    struct fetcher *f = NEW(struct fetcher);

    *f = (struct fetcher){
        .loop = loop, .to = to, .job = job, .hosts = hosts, .target = xstrdup(target)};
    strv_add_all(&f->patterns, patterns->v);
    return f;
}

void fetcher_free(struct fetcher *f)
{
    if (!f)
        return;
    f->freed = true;
    if (f->busy)
        return;
    saver_fini(&f->saver);
    strv_fini(&f->patterns);
    buf_fini(&f->states);
    buf_fini(&f->queue);
    buf_fini(&f->steps);
    free(f->target);
    free(f->host_name);
    free(f);
}

static void send_step(const struct fetcher *f, uint32_t host, enum ship_step_kind kind,
                      uint64_t number)
{
    struct buf hosts = {0}, step = {0};

    host_set_add(&hosts, host, 1);
    ship_step_encode(&(struct ship_step){.kind = kind, .number = number}, &step);
    message_send(f->to, &(struct message){.type = MSG_SHIP,
                                          .world = *f->job,
                                          .hosts = buf_span(&hosts),
                                          .payload = buf_span(&step)});
    buf_fini(&hosts);
    buf_fini(&step);
}

static void set_state(struct fetcher *f, uint32_t host, enum host_state state)
{
    while (f->states.len <= host)
        buf_u8(&f->states, HOST_IDLE);
    f->states.ptr[host] = (char)state;
}

static bool is_awaited(const struct fetcher *f, uint32_t host)
{
    return host < f->states.len &&
           (f->states.ptr[host] == HOST_EXPECTED || f->states.ptr[host] == HOST_READY);
}

static void note_failure(struct fetcher *f, uint32_t host, struct span why)
{
    notice("cannot fetch from %s: %.*s", f->hosts->v[host].name, SPAN_ARG(why));
    f->failed = true;
}

static void end_host(struct fetcher *f)
{
    const struct saver *s = &f->saver;

    if (s->clashes == 1)
        notice("saved a file from %s as %s, since its name was taken", s->host, s->first_clash);
    else if (s->clashes)
        notice("saved %zu files from %s under names such as %s, since theirs were taken",
               s->clashes, s->host, s->first_clash);
    if (is_awaited(f, f->host)) {
        if (!f->is_saving)
            note_failure(f, f->host, span_of(f->error.cause));
        set_state(f, f->host, f->is_saving ? HOST_SAVED : HOST_REFUSED);
        send_step(f, f->host, SHIP_SAVED, f->is_saving);
    }
    saver_fini(&f->saver);
    f->saver = (struct saver){0};
    f->batches = f->host = 0;
    buf_clear(&f->queue);
}

static void save_batch(void *ctx)
{
    struct fetcher *f = ctx;

    f->is_saving = saver_take(&f->saver, buf_span(&f->steps), &f->error);
    buf_clear(&f->steps);
}

static void advance(struct fetcher *f);

static void saved_batch(void *ctx)
{
    struct fetcher *f = ctx;

    f->busy = false;
    if (f->freed)
        fetcher_free(f);
    else
        advance(f);
}

static void advance(struct fetcher *f)
{
    if (f->busy)
        return;
    if (f->batches && (!is_awaited(f, f->host) || !f->is_saving || f->saver.complete))
        end_host(f);
    while (f->host < f->states.len && !is_awaited(f, f->host))
        f->host++;
    if (!f->batches && is_awaited(f, f->host) && f->states.ptr[f->host] == HOST_READY) {
        xreplace(&f->host_name, f->hosts->v[f->host].name);
        f->saver =
            (struct saver){.target = f->target, .patterns = &f->patterns, .host = f->host_name};
        f->is_saving = true;
        send_step(f, f->host, SHIP_PULL, ++f->batches);
    } else if (f->queue.len) { /* the host reads its next batch while this one is saved */
        struct buf empty = f->steps;

        f->steps = f->queue;
        f->queue = empty;
        f->busy = true;
        send_step(f, f->host, SHIP_PULL, ++f->batches);
        worker_run(f->loop, save_batch, saved_batch, f);
    }
}

void fetcher_expect(struct fetcher *f, uint32_t host)
{
    set_state(f, host, HOST_EXPECTED);
    if (!f->batches)
        f->host = 0;
}

void fetcher_take(struct fetcher *f, uint32_t host, struct span steps)
{
    struct ship_step step = ship_step_decode(&(struct reader){.rest = steps});

    if (step.kind == SHIP_READY) {
        if (step.number == RESULTS_KEPT && is_awaited(f, host))
            note_failure(f, host, step.bytes);
        f->had_results |= step.number != RESULTS_NONE;
        set_state(f, host, step.number == RESULTS_WAITING ? HOST_READY : HOST_IDLE);
        if (!f->batches)
            f->host = MIN(f->host, host);
    } else if (f->batches && host == f->host && !f->queue.len) {
        buf_add(&f->queue, steps);
    }
    advance(f);
    if (!f->had_results && f->host == f->states.len)
        notice("--fetch: no host has a new or changed file that matches");
}

void fetcher_lose(struct fetcher *f, uint32_t host)
{
    set_state(f, host, HOST_IDLE);
    advance(f);
}

void fetcher_repeat(struct fetcher *f)
{
    for (uint32_t host = 0; host < f->states.len; host++)
        if (f->states.ptr[host] >= HOST_SAVED)
            send_step(f, host, SHIP_SAVED, f->states.ptr[host] == HOST_SAVED);
    if (f->batches)
        send_step(f, f->host, SHIP_PULL, f->batches);
}

bool fetcher_take_failure(struct fetcher *f)
{
    bool failed = f->failed;

    f->failed = false;
    return failed;
}
