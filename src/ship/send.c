#include "ship/send.h"

#include <inttypes.h>
#include <sodium.h>

#include "base/file.h"
#include "base/log.h"
#include "base/worker.h"
#include "link/key.h"

#define DEFAULT_CACHE_BYTES (UINT64_C(20) << 30)

enum { BATCH = 4 }; /* messages that are read and sent together, so that hosts wake less often */

enum phase {
    PHASE_IDLE,
    PHASE_STARTING,
    PHASE_SENDING,
    PHASE_ASKING, /* the hosts have yet to say what their caches lack */
};

struct shipment {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    struct buf hosts;
    struct ship_terms terms;
    enum phase phase;
    bool busy, listed, freed;
    uint64_t round, done; /* DONE counts the bytes that were sent, and those that no host wanted */
    uint64_t sent;
    struct buf wanted;

    /* While BUSY, only the worker thread may use the fields below. */
    struct ship_order order;
    struct packer packer;
    struct buf needed; /* WANTED, once all hosts have answered */
    crypto_onetimeauth_state tag;
    struct buf messages[BATCH];
    bool failed;
    struct error error;
};

void shipment_free(struct shipment *s)
{
    if (!s)
        return;
    s->freed = true;
    s->order.manifest.cancelled = true;
    if (s->busy)
        return;
    packer_fini(&s->packer);
    ship_order_fini(&s->order);
    ship_terms_fini(&s->terms);
    buf_fini(&s->hosts);
    buf_fini(&s->wanted);
    buf_fini(&s->needed);
    for (size_t i = 0; i < BATCH; i++)
        buf_fini(&s->messages[i]);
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

    s->failed = !ship_order_list(&s->order, &s->error);
}

struct shipment *shipment_new(struct loop *loop, const struct options *o, const struct apps *apps,
                              const struct job_config *config)
{
    struct shipment *s = NEW(struct shipment);

    s->loop = loop;
    s->terms.cache = o->ship_cache ? file_resolve(config->directory, o->ship_cache) : NULL;
    s->terms.cache_bytes = o->ship_cache_bytes ? o->ship_cache_bytes : DEFAULT_CACHE_BYTES;
    strv_add_all(&s->terms.fetch, o->fetch.v);
    key_use_fast_code();
    ship_order_init(&s->order, o, apps, config);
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
    return s->listed ? &s->order.apps : NULL;
}

static void fill_message(struct shipment *s, struct buf *steps)
{
    struct packer *p = &s->packer;
    uint8_t tag[crypto_onetimeauth_BYTES];

    if (!packer_fill(p, steps, SHIP_CHUNK, &s->error))
        s->failed = !fail_at(&s->error, "cannot ship ");
    if (p->finished && p->only_offers)
        ship_step_encode(&(struct ship_step){.kind = SHIP_ASK}, steps);
    crypto_onetimeauth_update(&s->tag, (const uint8_t *)steps->ptr, steps->len);
    if (p->finished && !p->only_offers) {
        crypto_onetimeauth_final(&s->tag, tag);
        ship_step_encode(&(struct ship_step){.kind = SHIP_END, .bytes = BYTES_OF(tag)}, steps);
    }
}

static void read_some(void *ctx)
{
    struct shipment *s = ctx;

    for (size_t i = 0; i < BATCH && !s->failed && !s->packer.finished; i++)
        fill_message(s, &s->messages[i]);
}

uint64_t shipment_start(struct shipment *s, struct sender to, uint32_t job, struct span hosts)
{
    s->to = to;
    s->job = job;
    buf_clear(&s->hosts);
    buf_add(&s->hosts, hosts);
    buf_clear(&s->wanted);
    s->phase = PHASE_STARTING;
    s->done = s->sent = 0;
    return ++s->round;
}

void shipment_note_wanted(struct shipment *s, struct span bits)
{
    for (size_t i = 0; i < MIN(bits.len, SHIP_ITEMS_MAX); i++) {
        if (i == s->wanted.len)
            buf_u8(&s->wanted, 0);
        s->wanted.ptr[i] = (char)(s->wanted.ptr[i] | bits.ptr[i]);
    }
}

static void start_pass(struct shipment *s, bool only_offers, const struct buf *wanted)
{
    packer_fini(&s->packer);
    s->packer = (struct packer){
        .items = &s->order.manifest.items, .only_offers = only_offers, .wanted = wanted};
    for (size_t i = 0; i < BATCH; i++)
        buf_clear(&s->messages[i]);
    s->phase = PHASE_SENDING;
}

static void begin_round(struct shipment *s)
{
    struct buf terms = {0};

    start_pass(s, s->terms.cache, NULL);
    s->terms.bytes = s->order.manifest.items.bytes;
    s->terms.project = ship_order_project(&s->order);
    random_fill(s->terms.key, sizeof s->terms.key);
    crypto_onetimeauth_init(&s->tag, s->terms.key);
    ship_terms_encode(&s->terms, &terms);
    ship_step_encode(
        &(struct ship_step){.kind = SHIP_BEGIN, .number = s->round, .bytes = buf_span(&terms)},
        s->messages);
    buf_fini(&terms);
}

void shipment_advance(struct shipment *s, bool all_have_answered)
{
    if (s->busy || s->failed)
        return;
    if (s->phase == PHASE_STARTING)
        begin_round(s);
    if (s->phase == PHASE_ASKING && all_have_answered) {
        buf_clear(&s->needed);
        buf_add(&s->needed, buf_span(&s->wanted));
        start_pass(s, false, &s->needed);
    }
    if (s->phase != PHASE_SENDING)
        return;
    for (struct buf *steps = s->messages; steps < s->messages + BATCH && steps->len; steps++) {
        message_send(s->to, &(struct message){.type = MSG_SHIP,
                                              .world = s->job,
                                              .hosts = buf_span(&s->hosts),
                                              .payload = buf_span(steps)});
        s->sent += steps->len;
        buf_clear(steps);
    }
    s->done = MIN(s->packer.read, s->terms.bytes);
    if (!s->packer.finished) {
        work(s, read_some);
    } else if (s->packer.only_offers) {
        s->phase = PHASE_ASKING;
    } else {
        s->phase = PHASE_IDLE;
        trace("sent %" PRIu64 " bytes to ship %" PRIu64, s->sent, s->terms.bytes);
    }
}

void shipment_describe(const struct shipment *s, struct buf *out)
{
    if (s->listed)
        buf_printf(out, "%" PRIu64 "%% of %.1f MB sent", 100 * s->done / MAX(s->terms.bytes, 1),
                   (double)s->terms.bytes / 1e6);
    else
        buf_puts(out, "still being listed");
}
