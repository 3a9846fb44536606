#include "status/groups.h"

#include "base/text.h"

enum { RANGES_SHOWN = 8 };

static int by_precedence(const void *a, const void *b)
{
    const struct group *x = *(struct group *const *)a, *y = *(struct group *const *)b;

    if (x->precedence != y->precedence)
        return x->precedence < y->precedence ? -1 : 1;
    if (x->ranks.count != y->ranks.count)
        return x->ranks.count < y->ranks.count ? -1 : 1;
    return x->ranks.v[0] < y->ranks.v[0] ? -1 : 1;
}

void groups_sort(struct groups *groups)
{
    if (groups->count)
        qsort(groups->v, groups->count, sizeof(struct group *), by_precedence);
}

struct groups groups_make(const struct survey *s, bool with_helpers, rank_describer *describe)
{
    struct groups groups = {0};
    struct table by_text = {0};
    struct buf text = {0};

    for (size_t i = 0; i < s->count + (with_helpers ? s->helpers : 0); i++, buf_clear(&text)) {
        unsigned precedence = describe(&s->ranks[i], &text);
        struct group *same = table_get(&by_text, buf_span(&text));

        if (!text.len)
            continue;
        if (!same) {
            same = *PUSH(groups.v, groups.count) = NEW(struct group);
            same->precedence = precedence;
            buf_add(&same->text, buf_span(&text));
            table_put(&by_text, buf_span(&text), same);
        }
        *PUSH(same->ranks.v, same->ranks.count) = &s->ranks[i];
    }
    table_fini(&by_text, NULL);
    buf_fini(&text);
    groups_sort(&groups);
    return groups;
}

void groups_fini(struct groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        buf_fini(&groups->v[i]->text);
        free(groups->v[i]->ranks.v);
        free(groups->v[i]);
    }
    free(groups->v);
}

void ranks_add_ranges(const struct ranks *ranks, struct buf *out)
{
    size_t i = 0;

    for (unsigned shown = 0; i < ranks->count && shown < RANGES_SHOWN; shown++) {
        const struct rank_status *first = ranks->v[i++], *last = first;

        while (i < ranks->count && ranks->v[i]->world == first->world &&
               ranks->v[i]->rank == last->rank + 1)
            last = ranks->v[i++];
        buf_puts(out, shown ? "," : "");
        if (first->world)
            buf_printf(out, "%s.", world_label(first->world));
        buf_decimal(out, first->rank);
        if (last != first)
            buf_printf(out, "-%u", last->rank);
    }
    if (i < ranks->count)
        buf_puts(out, ",...");
}

const char *survey_host_name(const struct survey *s, size_t host)
{
    return s->table->hosts->v[host].name;
}

void rank_add_name(const struct survey *s, const struct rank_status *r, struct buf *out)
{
    buf_printf(out, "%s on %s", rank_name(r->world, r->rank), survey_host_name(s, r->host));
}

void ranks_add_who(const struct survey *s, const struct ranks *ranks, struct buf *out)
{
    if (ranks->count == 0)
        return;
    rank_add_name(s, ranks->v[0], out);
    if (ranks->count > 1)
        buf_printf(out, " and %zu other%s", ranks->count - 1, plural(ranks->count - 1));
}
