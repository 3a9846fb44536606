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
               all->active.count, plural(all->active.count),
               all->queue.count + all->launch_queue.count, all->slots.free, all->slots.all,
               plural(all->slots.all));
    if (s->workload->ops->describe && all->started) {
        buf_puts(out, "; ");
        s->workload->ops->describe(s->workload, out);
    }
}

/* Returns false when the list is long enough, after appending how many entries are left out. */
static bool add_line(const struct lease *l, size_t shown, size_t count, struct buf *out)
{
    const struct portions *p = &l->portions;
    size_t hosts = l->state == LEASE_QUEUED ? 0 : p->count;
    uint32_t ranks = l->waiter.claim.ranks;

    if (shown == LINES_SHOWN) {
        buf_printf(out, "  and %zu more; --json lists all\n", count - shown);
        return false;
    }
    buf_printf(out, "  %u rank%s", ranks, plural(ranks));
    for (size_t i = 0; i < MIN(hosts, HOSTS_SHOWN); i++)
        buf_printf(out, "%s%s:%u", i ? "," : " on ", l->all->slots.names.v[p->v[i].host].name,
                   p->v[i].ranks);
    buf_puts(out, hosts > HOSTS_SHOWN ? ",...  " : "  ");
    text_printable(out, span_of(l->label));
    buf_puts(out, l->has_lent ? "  (has lent its slots)\n" : "\n");
    return true;
}

/* Launches inside tasks start first, and so are listed first. */
static struct lease *next_queued(const struct leases *all, const struct lease *after)
{
    struct list_link *next = after ? after->waiter.link.next : all->launch_queue.first;

    if (!next && (!after || after->waiter.claim.is_launch))
        next = all->queue.first;
    return next ? LIST_ITEM(next, struct lease, waiter.link) : NULL;
}

static void as_text(const struct pool_status *s, const struct sick_hosts *sick, struct buf *out)
{
    const struct leases *all = &s->pool->leases;
    size_t running = 0, queued = 0, idle = 0;

    summarize(s, out);
    buf_puts(out, all->active.count ? "\nrunning:\n" : "\n");
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        if (!add_line(l, running++, all->active.count, out))
            break;
    buf_puts(out, next_queued(all, NULL) ? "queued:\n" : "");
    for (const struct lease *l = NULL; (l = next_queued(all, l));)
        if (!add_line(l, queued++, all->queue.count + all->launch_queue.count, out))
            break;
    for (size_t i = 0; i < all->slots.count; i++) {
        if (!all->slots.v[i].free.slots || all->slots.v[i].is_avoided || all->slots.v[i].standing ||
            idle++ >= LINES_SHOWN)
            continue;
        buf_printf(out, "%s%s:%u", idle == 1 ? "idle: " : ",", all->slots.names.v[i].name,
                   all->slots.v[i].free.slots);
    }
    buf_puts(out, idle > LINES_SHOWN ? ",...\n" : idle ? "\n" : "");
    sick_hosts_text(sick, out);
}

static void add_job(const struct lease *l, struct buf *out)
{
    json_open(out, NULL, '{');
    json_string(out, "job", l->label);
    json_integer(out, "ranks", l->waiter.claim.ranks);
    json_open(out, "hosts", '{');
    for (const struct portion *p = l->portions.v;
         l->state != LEASE_QUEUED && p < l->portions.v + l->portions.count; p++)
        json_integer(out, l->all->slots.names.v[p->host].name, p->ranks);
    json_close(out, '}');
    json_close(out, '}');
}

static void as_json(const struct pool_status *s, const struct sick_hosts *sick, struct buf *out)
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
    for (const struct lease *l = NULL; (l = next_queued(all, l));)
        add_job(l, out);
    json_close(out, ']');
    sick_hosts_json(sick, out);
    json_open(out, "hosts", '[');
    for (size_t i = 0; i < all->slots.count; i++) {
        const struct host_slots *h = &all->slots.v[i];

        json_open(out, NULL, '{');
        json_string(out, "name", all->slots.names.v[i].name);
        json_bool(out, "lost", !h->all.slots);
        json_integer(out, "slots", h->all.slots);
        json_integer(out, "idle_slots", h->free.slots);
        json_integer(out, "gpus", h->all.gpus / GPU_PARTS);
        json_integer(out, "idle_gpus", h->free.gpus / GPU_PARTS);
        json_close(out, '}');
    }
    buf_puts(out, "]}\n");
    buf_fini(&summary);
}

static void answer(void *ctx, struct status_request *request, uint8_t wants)
{
    const struct pool_status *s = ctx;
    struct sick_hosts sick = {0};
    struct buf text = {0};

    health_list_sick(&s->pool->health, &sick);
    (wants & WANTS_JSON ? as_json : as_text)(s, &sick, &text);
    status_reply(request, s->pool->is_open, buf_span(&text));
    sick_hosts_fini(&sick);
    buf_fini(&text);
}

void pool_status_start(struct pool_status *s, const struct pool *pool, struct workload *workload)
{
    *s = (struct pool_status){.pool = pool, .workload = workload};
    status_server_start(&s->server, pool->fleet->loop, answer, s);
}
