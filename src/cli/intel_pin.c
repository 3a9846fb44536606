#include "cli/intel_pin.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"

static bool set_text(struct options *o, char **field, struct span value)
{
    free(*field);
    *field = span_dup(span_trim(value));
    for (char *c = *field; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    o->pin.level = o->level;
    return true;
}

bool intel_pin_set_switch(struct options *o, char *const *values, struct error *err)
{
    return set_text(o, &o->pin.enabled, span_of(values[0]));
}

bool intel_pin_set_domain(struct options *o, char *const *values, struct error *err)
{
    return set_text(o, &o->pin.domain, span_of(values[0]));
}

bool intel_pin_set_list(struct options *o, char *const *values, struct error *err)
{
    return set_text(o, &o->pin.list, span_of(values[0]));
}

/* Parses -binding, as in "pin=yes;cell=core;domain=omp". A value with no '=' is for early versions
 * of Hydra, where -binding was the name of -bind-to. */
bool intel_pin_set_binding(struct options *o, char *const *values, struct error *err)
{
    if (!strchr(values[0], '='))
        return option_set(o, "--bind-to", values[0], err);
    for (struct span rest = span_of(values[0]); rest.len;) {
        struct span value = span_cut(&rest, ';'), key = span_trim(span_cut(&value, '='));

        if (span_is(key, "pin"))
            set_text(o, &o->pin.enabled, value);
        else if (span_is(key, "cell"))
            set_text(o, &o->pin.cell, value);
        else if (span_is(key, "order"))
            set_text(o, &o->pin.order, value);
        else if (span_is(key, "domain") || (span_is(key, "map") && span_has(value, '[')))
            set_text(o, &o->pin.domain, value);
        else if (span_is(key, "map"))
            set_text(o, &o->pin.list, value);
        else
            return fail(err, "'%.*s' is not pin, cell, map, domain or order", SPAN_ARG(key));
    }
    return true;
}

static bool apply_order(struct binding *b, struct span order)
{
    b->spread = span_among(order, "compact range") ? LEVEL_NONE
                : span_is(order, "spread")         ? LEVEL_L3
                                                   : LEVEL_SOCKET;
    b->rank_by_place = !span_is(order, "scatter");
    return span_among(order, "compact range spread scatter bunch");
}

/* Returns the OMP_NUM_THREADS that ranks will get, from an option or else from the environment. */
static struct span thread_count(struct options *o)
{
    const struct strv *sources[] = {&o->apps.v[0].env, &o->env};
    const char *inherited = options_getenv(o, "OMP_NUM_THREADS");

    for (size_t i = 0; i < LENGTH(sources); i++) {
        for (size_t j = sources[i]->count; j--;) {
            struct span entry = span_of(sources[i]->v[j]);

            if (span_skip(&entry, "OMP_NUM_THREADS="))
                return entry;
        }
    }
    return span_of(inherited ? inherited : "");
}

static bool apply_masks(struct binding *b, struct span masks)
{
    for (masks = span_cut(&masks, ']'); masks.len;) {
        struct span mask = span_trim(span_cut(&masks, ','));

        span_skip(&mask, "0x");
        strv_add_take(&b->lists, xformat("0x%.*s", SPAN_ARG(mask)));
    }
    return b->lists.count;
}

static bool apply_domain(struct options *o, struct span domain, enum level cell)
{
    static const char *const shapes[LEVEL_COUNT] = {
        "node", "unit", "core", "cache1", "cache2", "cache3 cache", "numa", "socket sock"};
    struct binding *b = &o->binding;

    if (span_skip(&domain, "["))
        return apply_masks(b, domain);

    struct span size = span_cut(&domain, ':');
    for (b->bind = LEVEL_NONE; b->bind < LEVEL_COUNT; b->bind++)
        if (span_among(size, shapes[b->bind]))
            return true;
    b->bind = cell;
    b->divide = span_is(size, "auto");
    b->by_number = span_is(domain, "platform") && !b->divide;
    if (span_is(domain, "scatter"))
        options_warn(o, "ignoring :scatter in I_MPI_PIN_DOMAIN: a rank's CPUs are neighbours");
    if (span_is(size, "omp")) {
        struct span levels = thread_count(o);

        if (levels.len == 0)
            b->bind = LEVEL_NONE; /* with no thread count, the whole host is one domain */
        size = span_trim(span_cut(&levels, ','));
    }
    return !b->bind || b->divide || span_is(size, "cell") ||
           (span_u32(size, MAX_CPUS, &b->width) && b->width);
}

/* Applies I_MPI_PIN_PROCESSOR_LIST, such as "0,3,5-7" or "allcores:map=scatter". */
static bool apply_list(struct binding *b, struct span list)
{
    if (list.len && isdigit((unsigned char)list.ptr[0]))
        return binding_add_each_cpu(b, list);

    struct span set = span_among(list, "all* :*") ? span_cut(&list, ':') : NO_BYTES;
    b->bind = span_is(set, "all")        ? LEVEL_HWTHREAD
              : span_is(set, "allsocks") ? LEVEL_SOCKET
                                         : LEVEL_CORE;
    span_skip(&list, "map=");
    return apply_order(b, list.len ? list : SPAN("compact"));
}

static bool is_overridden(const struct options *o)
{
    static const char *const others[] = {"--bind-to", "--cpu-bind", "--depth"};

    for (size_t i = 0; i < LENGTH(others); i++) {
        const struct origin *other = options_origin(o, others[i]);

        if (other && other->level >= o->pin.level)
            return true;
    }
    return o->binding.spread || o->binding.width;
}

void intel_pin_settle(struct options *o)
{
    const struct intel_pin *pin = &o->pin;
    struct binding *b = &o->binding;
    struct error ignored;
    bool enabled = true;

    if ((!pin->enabled && !pin->domain && !pin->list) || is_overridden(o))
        return;
    if (pin->enabled && !option_truth(pin->enabled, &enabled, &ignored))
        options_warn(o, "ignoring I_MPI_PIN=%s: it is not on or off", pin->enabled);
    o->mapping.bind_given = true;
    o->mapping.depth = 0;
    binding_parse_bind_to(b, SPAN("none"), &ignored);
    if (!enabled)
        return;

    bool cores = pin->cell && span_is_nocase(span_of(pin->cell), "core");
    bool by_list = pin->list && !pin->domain;
    if (!apply_order(b, span_of(pin->order ? pin->order : "bunch")))
        options_warn(o, "ignoring I_MPI_PIN_ORDER=%s: muster knows no such order", pin->order);
    if (by_list ? apply_list(b, span_of(pin->list))
                : apply_domain(o, span_of(pin->domain ? pin->domain : "auto"),
                               cores ? LEVEL_CORE : LEVEL_HWTHREAD))
        return;
    binding_parse_bind_to(b, SPAN("none"), &ignored);
    options_warn(
        o, "ignoring I_MPI_PIN_%s=%s: muster cannot follow it, and binds no rank; use --bind-to",
        by_list ? "PROCESSOR_LIST" : "DOMAIN", by_list ? pin->list : pin->domain);
}
