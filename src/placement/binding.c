#include "placement/binding.h"

#include "placement/keywords.h"

/* The names that any launcher gives each level, indexed by enum level. */
static const char *const level_names[] = {
    "none",
    "hwthread hwthreads thread threads",
    "core cores",
    "l1cache l1dcache l1ucache l1icache",
    "l2cache l2dcache l2ucache",
    "l3cache l3dcache l3ucache",
    "numa",
    "socket sockets package",
};

void binding_fini(struct binding *b)
{
    free(b->cpu_set);
    free(b->cpu_exclude);
    strv_fini(&b->lists);
    strv_fini(&b->memory_nodes);
    *b = (struct binding){0};
}

static bool parse_level(struct span word, enum level *level)
{
    for (enum level each = LEVEL_NONE; each < LEVEL_COUNT; each++) {
        if (keyword_among(word, level_names[each])) {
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

bool binding_add_each_cpu(struct binding *b, struct span list)
{
    while (list.len) {
        struct number_range cpus;

        if (!number_range_parse(span_trim(span_cut(&list, ',')), '-', MAX_CPUS - 1, &cpus) ||
            b->lists.count + cpus.last - cpus.first >= MAX_LOCAL_RANKS)
            return false;
        for (uint32_t cpu = cpus.first; cpu <= cpus.last; cpu++)
            strv_add_take(&b->lists, xformat("%u", cpu));
    }
    return b->lists.count;
}

/* Modifiers follow a colon in Open MPI 5, and also a comma in 4. */
static struct span next_modifier(struct span *rest)
{
    struct span ahead = *rest, word = span_cut(&ahead, ':');
    bool has_own_commas = keyword_skip(&word, "pe-list=") || keyword_skip(&word, "file=");

    return span_cut(rest, !has_own_commas && span_has(word, ',') ? ',' : ':');
}

static bool apply_modifier(struct binding *b, struct mapping *m, struct span word)
{
    if (keyword_skip(&word, "pe=")) {
        m->needs_cpus = true;
        return parse_count(word, &b->width);
    }
    if (keyword_skip(&word, "pe-list=")) {
        free(b->cpu_set);
        b->cpu_set = span_dup(word);
        b->logical = true;
        return word.len;
    }
    if (keyword_among(word, "oversubscribe nooversubscribe")) {
        m->deal.refuse_overfill = span_is_nocase(word, "nooversubscribe");
        m->overfill_given = true;
    } else if (keyword_among(word, "hwtcpus corecpus")) {
        b->hwthreads = span_is_nocase(word, "hwtcpus");
    } else if (span_is_nocase(word, "nolocal")) {
        m->skip_local = true;
    } else if (span_is_nocase(word, "display")) {
        b->report = true;
    } else if (span_is_nocase(word, "span")) {
        m->span = true;
    } else if (span_is_nocase(word, "ordered")) {
        m->ordered = true;
        /* "inherit" is ignored: spawned worlds always inherit the mapping. */
    } else if (!span_is_nocase(word, "inherit")) {
        return parse_count(word, &b->stride); /* Hydra's core:2 */
    }
    return true;
}

static bool apply_target(struct binding *b, struct mapping *m, struct span word, uint32_t each)
{
    if (each && keyword_among(word, "node board machine")) {
        m->per_host = each;
        return true;
    }
    if (parse_level(word, &b->spread)) {
        b->per_place = each;
        return b->spread != LEVEL_NONE;
    }
    if (span_is_nocase(word, "node"))
        m->deal.map = BY_NODE;
    m->sequential = keyword_among(word, "seq sequential");
    return !each &&
           (word.len == 0 || keyword_among(word, "slot node board machine seq sequential") ||
            (span_has(word, '=') && apply_modifier(b, m, word)));
}

bool binding_parse_map_by(struct binding *b, struct mapping *m, struct span text, struct error *err)
{
    struct span rest = text, word = span_cut(&rest, ':');
    bool valid = true, from_file = span_is_nocase(word, "rankfile");
    uint32_t each = 0;

    m->deal.map = BY_SLOT;
    m->span = m->sequential = false;
    m->rankfile = NO_BYTES;
    m->map_given |= word.len > 0;
    b->spread = LEVEL_NONE;
    b->per_place = b->stride = 0;
    if (span_is_nocase(word, "ppr")) {
        valid = parse_count(span_cut(&rest, ':'), &each);
        word = next_modifier(&rest);
    }
    valid = valid && (from_file || apply_target(b, m, word, each));
    while (valid && rest.len) {
        word = next_modifier(&rest);
        if (from_file && keyword_skip(&word, "file="))
            m->rankfile = word;
        else
            valid = apply_modifier(b, m, word);
    }
    return (valid && from_file == (m->rankfile.len > 0)) ||
           fail(err,
                "'%.*s' is not slot, node, seq, hwthread, core, l1cache, l2cache, l3cache, numa, "
                "socket, ppr:K:WHAT, PE-LIST=CORES or rankfile:file=PATH, with :PE=N, :SPAN, "
                ":HWTCPUS, :ORDERED, :OVERSUBSCRIBE or :NOLOCAL",
                SPAN_ARG(text));
}

bool binding_parse_rank_by(struct binding *b, struct mapping *m, struct span text,
                           struct error *err)
{
    struct span rest = text, word = span_cut(&rest, ':');
    enum level level = LEVEL_NONE;

    if (!(keyword_among(word, "slot node fill span") || parse_level(word, &level)) ||
        (rest.len && !keyword_among(rest, "fill span")))
        return fail(err, "'%.*s' is not slot, node, fill, span, or a place such as core or socket",
                    SPAN_ARG(text));
    m->rank_given = true;
    m->deal.rank =
        keyword_among(word, "node span") || span_is_nocase(rest, "span") ? BY_NODE : BY_SLOT;
    m->deal.rank_in_turns = m->deal.rank == BY_NODE && !span_is_nocase(word, "node");
    b->rank_by_place = level == LEVEL_CORE || level == LEVEL_HWTHREAD ||
                       span_is_nocase(word, "fill") || span_is_nocase(rest, "fill");
    return true;
}

/* Splits TEXT into one list for each local rank. Colons separate the lists, except that Hydra's
 * user: lists are separated by commas, and PALS's masks may be. */
static void add_lists(struct strv *lists, struct span kind, struct span text)
{
    bool masks = span_is_nocase(kind, "mask");
    char separator = span_is_nocase(kind, "user") || (masks && !span_has(text, ':')) ? ',' : ':';

    while (text.len) {
        struct span list = span_cut(&text, separator);

        if (masks)
            keyword_skip(&list, "0x");
        strv_add_take(lists, xformat("%s%.*s", masks ? "0x" : "", SPAN_ARG(list)));
    }
}

bool binding_parse_bind_to(struct binding *b, struct span text, struct error *err)
{
    struct span rest = text, word = span_cut(&rest, ':');
    bool valid = true;

    strv_fini(&b->lists);
    b->divide = span_is_nocase(word, "auto");
    b->by_number = keyword_among(word, "depth rr");
    b->bind = b->divide ? LEVEL_CORE : b->by_number ? LEVEL_HWTHREAD : LEVEL_NONE;
    if (keyword_among(word, "user list mask") && rest.len) {
        add_lists(&b->lists, word, rest);
        return true;
    }
    while (valid && rest.len) {
        struct span modifier = next_modifier(&rest);

        b->may_overload |= keyword_among(modifier, "overload-allowed overload");
        b->report |= span_is_nocase(modifier, "report");
        valid =
            keyword_among(modifier, "overload-allowed overload no-overload if-supported report") ||
            parse_count(modifier, &b->width);
    }
    return (valid &&
            (b->bind || keyword_among(word, "board machine") || parse_level(word, &b->bind))) ||
           fail(err,
                "'%.*s' is not none, auto, hwthread, core, l1cache, l2cache, l3cache, numa, "
                "socket, depth, list:CPUS:CPUS... or mask:MASK:MASK...",
                SPAN_ARG(text));
}

bool binding_parse_gpu_share(struct binding *b, const char *text, struct error *err)
{
    enum { WHOLE = 1000 };
    struct span decimals = span_of(text), units = span_cut(&decimals, '.');
    uint32_t share = 0, digit;
    bool valid = !units.len || span_u32(units, 1, &share);

    share *= WHOLE;
    for (uint32_t weight = WHOLE / 10; valid && decimals.len; weight /= 10)
        if ((valid = span_u32(span_take(&decimals, 1), 9, &digit)))
            share += digit * weight;
    if (!valid || share < WHOLE / 100 || share > WHOLE)
        return fail(err, "'%s' is neither a whole number nor a fraction from 0.01 to 1", text);

    uint32_t sharers = (WHOLE + 5) / share; /* so that 0.167 is a sixth */
    b->gpus = 1;
    b->gpu_sharers = sharers > 1 ? sharers : 0;
    return true;
}

bool binding_parse_memory(struct binding *b, struct span text, struct error *err)
{
    static const char *const names[] = {"none default",   "firsttouch", "local local_only",
                                        "bind list mask", "preferred",  "interleave"};
    struct span rest = text, word = span_cut(&rest, ':');

    strv_fini(&b->memory_nodes);
    add_lists(&b->memory_nodes, word, rest);
    for (b->memory = 0; b->memory < MEMORY_POLICY_COUNT; b->memory++)
        if (keyword_among(word, names[b->memory]) &&
            (b->memory == MEMORY_INTERLEAVE || (b->memory >= MEMORY_BIND) == (rest.len > 0)))
            return true;
    b->memory = MEMORY_INHERITED;
    return fail(err,
                "'%.*s' is not none, firsttouch, local, interleave, or bind, preferred or "
                "interleave with :NODES",
                SPAN_ARG(text));
}

/* Open MPI 4 maps and binds by core up to two ranks, and by NUMA node above that. */
static void default_as_openmpi4(struct binding *b, const struct mapping *m)
{
    enum level cpu = b->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE;
    enum level usual = m->is_small ? cpu : LEVEL_NUMA;

    if (!m->bind_given) {
        b->bind = b->width ? cpu : b->spread && !b->per_place ? b->spread : usual;
        b->if_they_fit = !b->width;
    }
    if (!m->map_given && !m->per_host && b->bind)
        b->spread = b->width ? LEVEL_NUMA : usual;
}

static bool maps_as_hydra(const struct mapping *m)
{
    return m->dialect == DIALECT_HYDRA && !m->keeps_own_mapping;
}

/* Applies the default binding of the dialect's launcher, for a command line that names none. */
static void bind_by_default(struct binding *b, const struct mapping *m)
{
    enum level cpu = b->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE;

    if (m->depth) {
        b->bind = LEVEL_HWTHREAD;
        b->by_number = true;
    } else if (maps_as_hydra(m) && !m->needs_cpus) {
        b->bind = LEVEL_NONE;
    } else if (b->width || b->spread) {
        b->bind = b->width ? cpu : b->spread;
    } else if (m->dialect == DIALECT_OPENMPI && !b->cpu_set) {
        b->spread = cpu;
        b->bind = m->map_given ? LEVEL_NUMA : cpu;
        b->if_they_fit = true;
    } else if (m->dialect == DIALECT_INTEL) {
        b->bind = LEVEL_CORE;
        b->spread = LEVEL_SOCKET;
        b->divide = b->rank_by_place = b->may_overload = true;
    }
}

bool binding_settle(struct binding *b, struct mapping *m, struct error *err)
{
    bool openmpi = m->dialect == DIALECT_OPENMPI;

    if (maps_as_hydra(m))
        m->deal.map = BY_SLOT;
    else if (b->stride && !b->width)
        b->width = b->stride;
    if (!maps_as_hydra(m))
        b->stride = 0;
    if (m->span && !b->per_place) {
        m->deal.map = BY_NODE;
        m->deal.map_in_turns = true;
    }
    if (!m->rank_given) {
        m->deal.rank = m->deal.map;
        m->deal.rank_in_turns = m->deal.map_in_turns;
        b->rank_by_place |= openmpi && !m->before_openmpi5 && !m->span;
    }
    /* Open MPI numbers CPUs logically. But lists of CPUs for each rank are other launchers' syntax,
     * so they keep the kernel's numbers when the dialect is only implied by the library. */
    b->logical |= openmpi && !(m->dialect_is_implied && b->lists.count);
    if (openmpi && m->before_openmpi5 && !m->depth && !b->cpu_set)
        default_as_openmpi4(b, m);
    else if (!m->bind_given)
        bind_by_default(b, m);
    else if (openmpi && !m->map_given && !b->width)
        b->spread = b->bind;
    if (m->needs_cpus && b->bind > LEVEL_CORE) /* PE counts CPUs, and never sockets */
        b->bind = b->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE;
    if (m->depth && b->bind <= LEVEL_CORE)
        b->width = m->depth;
    return !m->ordered || (b->cpu_set && binding_add_each_cpu(b, span_of(b->cpu_set))) ||
           fail(err, "an ordered binding needs a list of cores, from PE-LIST= or --cpu-list");
}

bool binding_binds(const struct binding *b)
{
    return b->bind || b->cpu_set || b->cpu_exclude || b->lists.count;
}

void binding_encode(const struct binding *b, struct buf *out)
{
    buf_u8(out, b->spread);
    buf_u32(out, b->stride);
    buf_u32(out, b->per_place);
    buf_u8(out, b->rank_by_place);
    buf_u8(out, b->bind);
    buf_u32(out, b->width);
    buf_u8(out, b->divide);
    buf_u8(out, b->by_number);
    buf_u8(out, b->hwthreads);
    buf_u8(out, b->may_overload);
    buf_u8(out, b->if_they_fit);
    buf_u8(out, b->report);
    buf_text(out, b->cpu_set);
    buf_text(out, b->cpu_exclude);
    strv_encode(&b->lists, out);
    buf_u8(out, b->logical);
    buf_u8(out, b->meant_logical);
    buf_u32(out, b->gpus);
    buf_u32(out, b->gpu_sharers);
    buf_u8(out, b->memory);
    strv_encode(&b->memory_nodes, out);
}

void binding_decode(struct binding *b, struct reader *r)
{
    b->spread = reader_u8(r);
    b->stride = reader_u32(r);
    b->per_place = reader_u32(r);
    b->rank_by_place = reader_u8(r);
    b->bind = reader_u8(r);
    b->width = reader_u32(r);
    b->divide = reader_u8(r);
    b->by_number = reader_u8(r);
    b->hwthreads = reader_u8(r);
    b->may_overload = reader_u8(r);
    b->if_they_fit = reader_u8(r);
    b->report = reader_u8(r);
    b->cpu_set = reader_optional(r);
    b->cpu_exclude = reader_optional(r);
    strv_decode(&b->lists, r);
    b->logical = reader_u8(r);
    b->meant_logical = reader_u8(r);
    b->gpus = reader_u32(r);
    b->gpu_sharers = reader_u32(r);
    b->memory = reader_u8(r);
    strv_decode(&b->memory_nodes, r);
    reader_require(r, b->spread < LEVEL_COUNT && b->bind < LEVEL_COUNT &&
                          b->memory < MEMORY_POLICY_COUNT);
}
