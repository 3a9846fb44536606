#include "doctor/print.h"

#include <string.h>

#include "base/json.h"
#include "base/table.h"
#include "base/text.h"

enum { NAMES_SHOWN = 5, VALUES_SHOWN = 8 };

/* A finding, and all the hosts that have it. */
struct group {
    const struct finding *finding;
    struct buf names;
    size_t hosts;
    bool shown;
};

struct groups {
    struct group **v;
    size_t count;
};

static size_t problems_in(const struct findings *f)
{
    size_t count = 0;

    for (size_t i = 0; i < f->count; i++)
        count += f->v[i].remedy != NULL;
    return count;
}

static struct groups group_findings(const struct checkup *c)
{
    struct groups groups = {0};
    struct table by_text = {0};

    for (size_t host = 0; host < c->names->count; host++) {
        for (size_t i = 0; i < c->hosts[host].count; i++) {
            const struct finding *f = &c->hosts[host].v[i];
            char *key = xformat("%s\n%s", f->check, f->value);
            struct group *g = table_get(&by_text, span_of(key));

            if (!g) {
                g = *PUSH(groups.v, groups.count) = NEW(struct group);
                g->finding = f;
                table_put(&by_text, span_of(key), g);
            }
            if (g->hosts++ < NAMES_SHOWN)
                buf_printf(&g->names, "%s%s", g->names.len ? ", " : "", c->names->v[host]);
            free(key);
        }
    }
    table_fini(&by_text, NULL);
    return groups;
}

static void groups_fini(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        buf_fini(&groups->v[i]->names);
        free(groups->v[i]);
    }
    free(groups->v);
}

size_t checkup_problems(const struct checkup *c, bool as_json)
{
    struct groups groups = group_findings(c);
    size_t count = problems_in(&c->network);

    for (size_t i = 0; i < groups.count; i++)
        if (groups.v[i]->finding->remedy)
            count += as_json ? groups.v[i]->hosts : 1;
    groups_fini(&groups);
    return count;
}

static void add_line(const char *mark, const struct finding *f, const char *where, struct buf *out)
{
    buf_printf(out, "%-8s%-14s", mark, f->check);
    text_printable(out, span_of(f->value));
    buf_printf(out, "%s\n", where);
    if (!f->remedy)
        return;
    buf_printf(out, "%-8s%-14s", "", "remedy");
    text_printable(out, span_of(f->remedy));
    buf_u8(out, '\n');
}

static void add_group(const struct group *g, bool differs, size_t all_hosts, struct buf *out)
{
    struct buf where = {0};

    if (g->hosts < all_hosts || g->finding->remedy) {
        buf_printf(&where, " (%.*s", SPAN_ARG(g->names));
        if (g->hosts > NAMES_SHOWN)
            buf_printf(&where, " and %zu more", g->hosts - NAMES_SHOWN);
        buf_u8(&where, ')');
    }
    add_line(g->finding->remedy ? "PROBLEM"
             : differs          ? "differs"
                                : "ok",
             g->finding, buf_string(&where), out);
    buf_fini(&where);
}

/* All the values of one check together, from group FIRST on. */
static void add_check(const struct groups *groups, size_t first, size_t all_hosts, struct buf *out)
{
    const char *check = groups->v[first]->finding->check;
    size_t values = 0, shown = 0;

    for (size_t i = first; i < groups->count; i++)
        values +=
            strcmp(groups->v[i]->finding->check, check) == 0 && !groups->v[i]->finding->remedy;
    for (size_t i = first; i < groups->count; i++) {
        struct group *g = groups->v[i];

        if (strcmp(g->finding->check, check) != 0)
            continue;
        g->shown = true;
        if (g->finding->remedy || shown++ < VALUES_SHOWN)
            add_group(g, values > 1 && g->hosts < all_hosts, all_hosts, out);
    }
    if (shown > VALUES_SHOWN)
        buf_printf(out, "%-8s%-14sand %zu more values\n", "differs", check, shown - VALUES_SHOWN);
}

void checkup_text(const struct checkup *c, struct buf *out)
{
    struct groups groups = group_findings(c);

    for (size_t i = 0; i < groups.count; i++)
        if (!groups.v[i]->shown)
            add_check(&groups, i, c->names->count, out);
    for (size_t i = 0; i < c->network.count; i++)
        add_line(c->network.v[i].remedy ? "PROBLEM" : "ok", &c->network.v[i], "", out);
    buf_printf(out, "Examined %zu host%s, and tried TCP between %s.\n", c->names->count,
               plural(c->names->count), c->sample);
    groups_fini(&groups);
}

static void add_json_findings(const char *key, const struct findings *all, struct buf *out)
{
    json_open(out, key, '[');
    for (size_t i = 0; i < all->count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "check", all->v[i].check);
        json_string(out, "value", all->v[i].value);
        json_bool(out, "ok", !all->v[i].remedy);
        json_string(out, "remedy", all->v[i].remedy);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void checkup_json(const struct checkup *c, struct buf *out)
{
    json_open(out, NULL, '{');
    json_integer(out, "version", 1);
    json_integer(out, "problems", (int64_t)checkup_problems(c, true));
    json_open(out, "hosts", '[');
    for (size_t host = 0; host < c->names->count; host++) {
        json_open(out, NULL, '{');
        json_string(out, "name", c->names->v[host]);
        add_json_findings("checks", &c->hosts[host], out);
        json_close(out, '}');
    }
    json_close(out, ']');
    add_json_findings("network", &c->network, out);
    json_string(out, "pairs_tried", c->sample);
    json_close(out, '}');
    buf_u8(out, '\n');
}
