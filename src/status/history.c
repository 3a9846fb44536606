#include "status/history.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "job/host_set.h"

enum { HOSTS_SHOWN = 6, DEATHS_SHOWN = 4, ATTEMPTS_SHOWN = 3 };

static void forget(struct past_attempt *a)
{
    buf_fini(&a->hosts);
    free(a->ending);
}

void history_fini(struct history *h)
{
    for (size_t i = 0; i < h->count; i++)
        forget(&h->past[i]);
    buf_fini(&h->spares);
}

static void find_used_hosts(const struct rank_table *table, struct buf *set)
{
    for (uint32_t host = 0; host < table->nloads; host++)
        host_set_add(set, host, table->loads[host].used);
}

void history_find_spares(const struct rank_table *table, struct span up, const uint32_t *active,
                         size_t nactive, struct buf *out)
{
    if (!active)
        return;

    bool *is_active = xcalloc(table->hosts->count, sizeof *is_active);
    struct host_cursor at = host_set_all(up);
    for (size_t i = 0; i < nactive; i++)
        is_active[active[i]] = true;
    for (uint32_t host; host_set_next(&at, &host);)
        host_set_add(out, host,
                     !is_active[host] && !(host < table->nloads && table->loads[host].used));
    free(is_active);
}

void history_add(struct history *h, uint32_t restart, const struct rank_table *table,
                 const char *ending)
{
    if (h->count == ATTEMPTS_KEPT) {
        forget(h->past);
        memmove(h->past, h->past + 1, --h->count * sizeof *h->past);
    }
    h->past[h->count] = (struct past_attempt){restart, .ending = xstrdup(ending)};
    find_used_hosts(table, &h->past[h->count++].hosts);
    buf_clear(&h->spares);
}

static void hosts_json(const struct hosts *names, const char *key, struct span set, struct buf *out)
{
    struct host_cursor at = host_set_all(set);

    json_open(out, key, '[');
    for (uint32_t host; host_set_next(&at, &host);)
        json_string(out, NULL, names->v[host].name);
    json_close(out, ']');
}

void attempt_hosts_json(const struct rank_table *table, struct span spares, struct buf *out)
{
    struct buf used = {0};

    find_used_hosts(table, &used);
    hosts_json(table->hosts, "hosts", buf_span(&used), out);
    hosts_json(table->hosts, "spares", spares, out);
    buf_fini(&used);
    json_integer(out, "dead", (int64_t)table->dead);
    json_open(out, "deaths", '[');
    for (size_t i = 0; i < table->ndeaths; i++) {
        const struct rank_death *d = &table->deaths[i];

        json_open(out, NULL, '{');
        json_integer(out, "world", d->world);
        json_integer(out, "rank", d->rank);
        json_string(out, "host", table->hosts->v[d->host].name);
        json_string(out, "kind",
                    d->lost                       ? "host-lost"
                    : WIFSIGNALED(d->wait_status) ? "signal"
                                                  : "exit");
        json_close(out, '}');
    }
    json_close(out, ']');
}

void history_json(const struct history *h, const struct rank_table *table, struct span spares,
                  struct buf *out)
{
    attempt_hosts_json(table, spares, out);
    json_open(out, "earlier_attempts", '[');
    for (const struct past_attempt *a = h->past; a < h->past + h->count; a++) {
        json_open(out, NULL, '{');
        json_integer(out, "restart", a->restart);
        hosts_json(table->hosts, "hosts", buf_span(&a->hosts), out);
        json_string(out, "message", a->ending);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_hosts(const struct hosts *names, struct span set, struct buf *out)
{
    struct host_cursor at = host_set_all(set);
    size_t count = 0;

    for (uint32_t host; host_set_next(&at, &host); count++)
        if (count < HOSTS_SHOWN)
            buf_printf(out, "%s%s", count ? ", " : "", names->v[host].name);
    if (count > HOSTS_SHOWN)
        buf_printf(out, " and %zu more", count - HOSTS_SHOWN);
    buf_puts(out, count ? "" : "no host");
}

static void add_deaths(const struct rank_table *table, struct buf *out)
{
    if (table->dead)
        buf_printf(out, "%" PRIu64 " rank%s died:\n", table->dead, plural(table->dead));
    for (size_t i = 0; i < MIN(table->ndeaths, DEATHS_SHOWN); i++) {
        const struct rank_death *d = &table->deaths[i];

        buf_printf(out, "  %s on %s %s\n", rank_name(d->world, d->rank),
                   table->hosts->v[d->host].name,
                   d->lost ? "was lost with its host" : describe_wait_status(d->wait_status));
    }
    if (table->dead > DEATHS_SHOWN)
        buf_printf(out, "  and %" PRIu64 " more\n", table->dead - DEATHS_SHOWN);
}

void history_text(const struct history *h, const struct rank_table *table, struct span spares,
                  struct buf *out)
{
    struct buf used = {0};

    add_deaths(table, out);
    find_used_hosts(table, &used);
    if (used.len && (h->count || spares.len)) {
        buf_puts(out, "hosts: ");
        add_hosts(table->hosts, buf_span(&used), out);
        buf_u8(out, '\n');
    }
    buf_fini(&used);
    if (spares.len) {
        buf_puts(out, "spares: ");
        add_hosts(table->hosts, spares, out);
        buf_u8(out, '\n');
    }
    for (size_t i = h->count - MIN(h->count, ATTEMPTS_SHOWN); i < h->count; i++) {
        buf_puts(out, "an earlier attempt, on ");
        add_hosts(table->hosts, buf_span(&h->past[i].hosts), out);
        buf_puts(out, ": ");
        text_printable(out, span_of(h->past[i].ending));
        buf_u8(out, '\n');
    }
}
