#include "pool/status.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/text.h"

enum { LINES_SHOWN = 20, HOSTS_SHOWN = 6 };

static void summarize(const struct pool_status *s, struct buf *out)
{
    const struct leases *all = &s->pool->leases;

    if (!s->pool->is_open) {
        buf_puts(out, "a pool, waiting for ");
        fleet_describe_missing(s->pool->fleet, out);
        return;
    }
    buf_printf(out, "a pool: %zu job%s running, %zu queued, %" PRIu64 " of %" PRIu64 " slot%s idle",
               all->active.count, plural(all->active.count), all->queue.count, all->slots.free,
               all->slots.all, plural(all->slots.all));
    if (s->workload->ops->describe && all->started) {
        buf_puts(out, "; ");
        s->workload->ops->describe(s->workload, out);
    }
}

/* Returns false when the list is long enough, after appending how many entries are left out. */
static bool add_line(const struct lease *l, size_t shown, size_t count, struct buf *out)
{
    const struct portions *p = &l->portions;
    uint32_t ranks = l->waiter.claim.ranks;

    if (shown == LINES_SHOWN) {
        buf_printf(out, "  and %zu more; --json lists all\n", count - shown);
        return false;
    }
    buf_printf(out, "  %u rank%s", ranks, plural(ranks));
    for (size_t i = 0; i < MIN(p->count, HOSTS_SHOWN); i++)
        buf_printf(out, "%s%s:%u", i ? "," : " on ", l->all->slots.names.v[p->v[i].host].name,
                   p->v[i].ranks);
    buf_puts(out, p->count > HOSTS_SHOWN ? ",...  " : "  ");
    text_printable(out, span_of(l->label));
    buf_u8(out, '\n');
    return true;
}

static void as_text(const struct pool_status *s, struct buf *out)
{
    const struct leases *all = &s->pool->leases;
    size_t running = 0, queued = 0, idle = 0;

    summarize(s, out);
    buf_puts(out, all->active.count ? "\nrunning:\n" : "\n");
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        if (!add_line(l, running++, all->active.count, out))
            break;
    buf_puts(out, all->queue.count ? "queued:\n" : "");
    LIST_FOR_EACH (w, &all->queue, struct waiter, link)
        if (!add_line(LIST_ITEM(w, struct lease, waiter), queued++, all->queue.count, out))
            break;
    for (size_t i = 0; i < all->slots.count; i++) {
        if (!all->slots.v[i].free.slots || idle++ >= LINES_SHOWN)
            continue;
        buf_printf(out, "%s%s:%u", idle == 1 ? "idle: " : ",", all->slots.names.v[i].name,
                   all->slots.v[i].free.slots);
    }
    buf_puts(out, idle > LINES_SHOWN ? ",...\n" : idle ? "\n" : "");
}

static void add_job(const struct lease *l, struct buf *out)
{
    json_open(out, NULL, '{');
    json_string(out, "job", l->label);
    json_integer(out, "ranks", l->waiter.claim.ranks);
    json_open(out, "hosts", '{');
    for (const struct portion *p = l->portions.v; p < l->portions.v + l->portions.count; p++)
        json_integer(out, l->all->slots.names.v[p->host].name, p->ranks);
    json_close(out, '}');
    json_close(out, '}');
}

static void as_json(const struct pool_status *s, struct buf *out)
{
    const struct leases *all = &s->pool->leases;
    struct buf summary = {0};

    summarize(s, &summary);
    json_open(out, NULL, '{');
    json_integer(out, "version", 1);
    json_string(out, "phase", "pool");
    json_string(out, "diagnosis", buf_string(&summary));
    json_open(out, "running", '[');
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        add_job(l, out);
    json_close(out, ']');
    json_open(out, "queued", '[');
    LIST_FOR_EACH (w, &all->queue, struct waiter, link)
        add_job(LIST_ITEM(w, struct lease, waiter), out);
    json_close(out, ']');
    json_open(out, "hosts", '[');
    for (size_t i = 0; i < all->slots.count; i++) {
        const struct host_slots *h = &all->slots.v[i];

        json_open(out, NULL, '{');
        json_string(out, "name", all->slots.names.v[i].name);
        json_bool(out, "lost", !h->all.slots);
        json_integer(out, "slots", h->all.slots);
        json_integer(out, "idle_slots", h->free.slots);
        json_integer(out, "gpus", h->all.gpus);
        json_integer(out, "idle_gpus", h->free.gpus);
        json_close(out, '}');
    }
    buf_puts(out, "]}\n");
    buf_fini(&summary);
}

static void answer(void *ctx, struct status_request *request, uint8_t wants)
{
    const struct pool_status *s = ctx;
    struct buf text = {0};

    (wants & WANTS_JSON ? as_json : as_text)(s, &text);
    status_reply(request, s->pool->is_open, buf_span(&text));
    buf_fini(&text);
}

void pool_status_start(struct pool_status *s, const struct pool *pool, struct workload *workload)
{
    *s = (struct pool_status){.pool = pool, .workload = workload};
    status_server_start(&s->server, pool->fleet->loop, answer, s);
}
