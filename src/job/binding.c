#include "job/binding.h"

static const char *const level_names[] = {"none", "hwthread", "core", "numa", "socket"};

void binding_fini(struct binding *b)
{
    free(b->cpu_set);
    strv_fini(&b->lists);
    *b = (struct binding){0};
}

static bool parse_level(struct span word, enum level *level)
{
    if (span_is_nocase(word, "package"))
        word = SPAN("socket");
    for (enum level each = LEVEL_NONE; each < LEVEL_COUNT; each++) {
        if (span_is_nocase(word, level_names[each])) {
            *level = each;
            return true;
        }
    }
    return false;
}

static bool parse_count(struct span text, uint32_t *count)
{
    return span_u32(text, MAX_RANKS, count) && *count > 0;
}

/* Modifiers follow a colon in Open MPI 5, and also a comma in 4. */
static struct span next_modifier(struct span *rest)
{
    struct span ahead = *rest;

    return span_cut(rest, span_has(span_cut(&ahead, ':'), ',') ? ',' : ':');
}

static bool apply_modifier(struct binding *b, struct mapping *m, struct span word)
{
    if (span_skip(&word, "PE=") || span_skip(&word, "pe="))
        return parse_count(word, &b->width);
    if (span_is_nocase(word, "oversubscribe") || span_is_nocase(word, "nooversubscribe"))
        m->deal.refuse_overfill = span_is_nocase(word, "nooversubscribe");
    else if (span_is_nocase(word, "nolocal"))
        m->skip_local = true;
    else if (span_is_nocase(word, "hwtcpus") || span_is_nocase(word, "corecpus"))
        b->hwthreads = span_is_nocase(word, "hwtcpus");
    else
        return parse_count(word, &b->width); /* Hydra's core:2 */
    return true;
}

bool binding_parse_map_by(struct binding *b, struct mapping *m, struct span text, struct error *err)
{
    struct span rest = text, word = span_cut(&rest, ':');
    bool valid = true;
    uint32_t each = 0;

    if (span_is_nocase(word, "ppr")) {
        valid = parse_count(span_cut(&rest, ':'), &each);
        word = next_modifier(&rest);
    }
    if (span_is_nocase(word, "node") && each) {
        m->per_host = each;
    } else if (span_is_nocase(word, "node")) {
        m->deal.map = BY_NODE;
    } else if (each || (word.len && !span_is_nocase(word, "slot"))) {
        valid = valid && parse_level(word, &b->spread) && b->spread != LEVEL_NONE;
        b->per_place = each;
    }
    while (valid && rest.len)
        valid = apply_modifier(b, m, next_modifier(&rest));
    return valid || fail(err,
                         "'%.*s' is not slot, node, hwthread, core, numa, socket or ppr:K:one of "
                         "those, with :PE=N, :OVERSUBSCRIBE or :NOLOCAL",
                         SPAN_ARG(text));
}

bool binding_parse_rank_by(struct binding *b, struct mapping *m, struct span text,
                           struct error *err)
{
    enum level level = LEVEL_NONE;

    m->rank_given = true;
    m->deal.rank = span_is_nocase(text, "node") ? BY_NODE : BY_SLOT;
    if (span_is_nocase(text, "node") || span_is_nocase(text, "slot") || parse_level(text, &level) ||
        span_is_nocase(text, "fill")) {
        b->rank_by_place =
            level == LEVEL_CORE || level == LEVEL_HWTHREAD || span_is_nocase(text, "fill");
        return true;
    }
    return fail(err, "'%.*s' is not slot, node, fill, hwthread, core, numa or socket",
                SPAN_ARG(text));
}

bool binding_parse_bind_to(struct binding *b, struct span text, struct error *err)
{
    struct span rest = text, word = span_cut(&rest, ':');
    bool valid = true;

    if (span_is_nocase(word, "user") && rest.len) {
        while (rest.len)
            strv_add_take(&b->lists, span_dup(span_cut(&rest, ',')));
        return true;
    }
    while (valid && rest.len) {
        struct span modifier = next_modifier(&rest);

        valid = span_is_nocase(modifier, "overload-allowed") ||
                span_is_nocase(modifier, "if-supported") || parse_count(modifier, &b->width);
    }
    return (valid && parse_level(word, &b->bind)) ||
           fail(err, "'%.*s' is not none, hwthread, core, numa, socket or user:CPUS,CPUS...",
                SPAN_ARG(text));
}

void binding_settle(struct binding *b, struct mapping *m)
{
    if (!m->rank_given)
        m->deal.rank = m->deal.map;
    /* To ask for places or for a number of cores means nothing without binding. */
    if (!m->bind_given && b->width)
        b->bind = b->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE;
    else if (!m->bind_given)
        b->bind = b->spread;
}

void binding_encode(const struct binding *b, struct buf *out)
{
    buf_u8(out, b->spread);
    buf_u32(out, b->per_place);
    buf_u8(out, b->rank_by_place);
    buf_u8(out, b->bind);
    buf_u32(out, b->width);
    buf_u8(out, b->hwthreads);
    buf_u8(out, b->report);
    buf_text(out, b->cpu_set);
    strv_encode(&b->lists, out);
    buf_u32(out, b->gpus);
}

void binding_decode(struct binding *b, struct reader *r)
{
    b->spread = reader_u8(r);
    b->per_place = reader_u32(r);
    b->rank_by_place = reader_u8(r);
    b->bind = reader_u8(r);
    b->width = reader_u32(r);
    b->hwthreads = reader_u8(r);
    b->report = reader_u8(r);
    b->cpu_set = reader_optional(r);
    strv_decode(&b->lists, r);
    b->gpus = reader_u32(r);
    reader_require(r, b->spread < LEVEL_COUNT && b->bind < LEVEL_COUNT);
}
