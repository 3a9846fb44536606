#include "status/history.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

enum { HOSTS_SHOWN = 6, DEATHS_SHOWN = 4, ATTEMPTS_SHOWN = 3 };

static void forget(struct past_attempt *a)
{
    strv_fini(&a->hosts);
    free(a->ending);
}

void history_fini(struct history *h)
{
    for (size_t i = 0; i < h->count; i++)
        forget(&h->past[i]);
    free(h->past);
    sick_hosts_fini(&h->sick);
    strv_fini(&h->spares);
}

static void find_used_hosts(const struct rank_table *table, struct strv *names)
{
    for (uint32_t host = 0; host < table->nloads; host++)
        if (table->loads[host].used)
            strv_add(names, table->hosts->v[host].name);
}

void history_add(struct history *h, uint32_t restart, const struct rank_table *table,
                 const char *ending)
{
    if (h->count == ATTEMPTS_KEPT) {
        forget(h->past);
        memmove(h->past, h->past + 1, --h->count * sizeof *h->past);
    }
    *PUSH(h->past, h->count) = (struct past_attempt){.restart = restart, .ending = xstrdup(ending)};
    find_used_hosts(table, &h->past[h->count - 1].hosts);
    strv_fini(&h->spares);
}

void attempt_hosts_json(const struct rank_table *table, const struct strv *spares, struct buf *out)
{
    struct strv used = {0};

    find_used_hosts(table, &used);
    json_strings(out, "hosts", &used);
    json_strings(out, "spares", spares);
    strv_fini(&used);
    json_integer(out, "dead", (int64_t)table->dead);
    json_open(out, "deaths", '[');
    for (size_t i = 0; i < table->ndeaths; i++) {
        const struct rank_death *d = &table->deaths[i];

        json_open(out, NULL, '{');
        world_json(out, d->world);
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

void history_json(const struct history *h, const struct rank_table *table,
                  const struct strv *spares, struct buf *out)
{
    attempt_hosts_json(table, spares, out);
    sick_hosts_json(&h->sick, out);
    json_open(out, "earlier_attempts", '[');
    for (const struct past_attempt *a = h->past; a < h->past + h->count; a++) {
        json_open(out, NULL, '{');
        json_integer(out, "restart", a->restart);
        json_strings(out, "hosts", &a->hosts);
        json_string(out, "message", a->ending);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void add_hosts(const struct strv *names, struct buf *out)
{
    for (size_t i = 0; i < MIN(names->count, HOSTS_SHOWN); i++) {
        buf_puts(out, i ? ", " : "");
        text_printable(out, span_of(names->v[i]));
    }
    if (names->count > HOSTS_SHOWN)
        buf_printf(out, " and %zu more", names->count - HOSTS_SHOWN);
    buf_puts(out, names->count ? "" : "no host");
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

void history_text(const struct history *h, const struct rank_table *table,
                  const struct strv *spares, struct buf *out)
{
    struct strv used = {0};

    add_deaths(table, out);
    find_used_hosts(table, &used);
    if (used.count && (h->count || spares->count)) {
        buf_puts(out, "hosts: ");
        add_hosts(&used, out);
        buf_u8(out, '\n');
    }
    strv_fini(&used);
    if (spares->count) {
        buf_puts(out, "spares: ");
        add_hosts(spares, out);
        buf_u8(out, '\n');
    }
    sick_hosts_text(&h->sick, out);
    for (size_t i = h->count - MIN(h->count, ATTEMPTS_SHOWN); i < h->count; i++) {
        buf_puts(out, "an earlier attempt, on ");
        add_hosts(&h->past[i].hosts, out);
        buf_puts(out, ": ");
        text_printable(out, span_of(h->past[i].ending));
        buf_u8(out, '\n');
    }
}
