#include "placement/hosts.h"

#include <string.h>

#include "placement/keywords.h"

enum {
    UNINDEXED_MAX = 4, /* a pool has a list of hosts for each job, and most are this short */
    MAX_RANGE_NUMBER = 2000000000,
    MAX_PATTERN = 1 << 20, /* bytes; enough to list MAX_HOSTS hosts one number at a time */
};

void hosts_fini(struct hosts *hosts)
{
    for (size_t i = 0; i < hosts->count; i++)
        free(hosts->v[i].name);
    free(hosts->v);
    free(hosts->order);
    table_fini(&hosts->index, free);
    *hosts = (struct hosts){0};
}

uint32_t hosts_find(const struct hosts *hosts, const char *name)
{
    if (hosts->count > UNINDEXED_MAX) {
        const uint32_t *index = table_get(&hosts->index, span_of(name));

        return index ? *index : NO_HOST;
    }
    for (uint32_t i = 0; i < hosts->count; i++)
        if (strcmp(hosts->v[i].name, name) == 0)
            return i;
    return NO_HOST;
}

static void append(struct hosts *hosts, const struct host *host)
{
    *PUSH(hosts->v, hosts->count) = *host;
    hosts->v[hosts->count - 1].name = xstrdup(host->name);
    while (hosts->count > UNINDEXED_MAX && hosts->index.count < hosts->count) {
        uint32_t *index = NEW(uint32_t);

        *index = (uint32_t)hosts->index.count;
        table_put(&hosts->index, span_of(hosts->v[*index].name), index);
    }
}

void hosts_copy(struct hosts *to, const struct hosts *from)
{
    *to = (struct hosts){0};
    for (size_t i = 0; i < from->count; i++)
        append(to, &from->v[i]);
    for (size_t i = 0; i < from->mentions; i++)
        *PUSH(to->order, to->mentions) = from->order[i];
}

static bool check_name(const char *name, struct error *err)
{
    if (*name == '\0')
        return fail(err, "a host has no name");
    if (*name == '-')
        return fail(err, "host name '%s' starts with '-'", name);
    if (*name == '+')
        return fail(err, "'%s' is a relative host, which only -H and a rank file can name", name);
    if (*name == '^' || *name == '!')
        return fail(err, "'%s' excludes a host, which muster cannot do; list the hosts to use",
                    name);
    if (strlen(name) > MAX_HOST_NAME)
        return fail(err, "host name '%.40s...' is over the limit of %d bytes", name, MAX_HOST_NAME);
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c <= ' ' || (unsigned char)*c > '~' || strchr("=,;'\"", *c))
            return fail(err, "'%s' is not a host name", name);
    return true;
}

bool hosts_add(struct hosts *hosts, const struct host *host, struct error *err)
{
    uint32_t known = hosts_find(hosts, host->name);

    if (hosts->mentions == MAX_RANKS)
        return fail(err, "hosts are named more often than the limit of %d ranks", MAX_RANKS);
    if (known != NO_HOST) {
        struct host *first = &hosts->v[known];

        *PUSH(hosts->order, hosts->mentions) = (struct mention){known, host->slots, host->bare};
        first->slots = MIN(first->slots + host->slots, MAX_RANKS);
        first->max_slots = MAX(first->max_slots, host->max_slots);
        first->per_core = false; /* PBS repeats a bare name once for each slot */
        return true;
    }
    if (!check_name(host->name, err))
        return false;
    if (hosts->count == MAX_HOSTS)
        return fail(err, "there are more hosts than the limit of %d", MAX_HOSTS);
    *PUSH(hosts->order, hosts->mentions) =
        (struct mention){(uint32_t)hosts->count, host->slots, host->bare};
    append(hosts, host);
    return true;
}

bool hosts_parse_slots(struct span text, uint32_t *slots, struct error *err)
{
    if (span_u32(text, MAX_RANKS, slots) && *slots > 0)
        return true;
    return fail(err, "'%.*s' is not a number of slots from 1 to %d", SPAN_ARG(text), MAX_RANKS);
}

struct range {
    struct number_range numbers;
    int width; /* digits in each number, which is padded with zeros */
};

/* Takes "07" or "01-64" off the front of a bracket's contents. */
static bool next_range(struct span *ranges, struct range *range)
{
    struct span text = span_cut(ranges, ',');
    bool valid = number_range_parse(text, '-', MAX_RANGE_NUMBER, &range->numbers);

    range->width = (int)span_cut(&text, '-').len;
    return valid;
}

/* Checks the brackets, and the number of names, before any name is made. */
static bool check_pattern(struct span pattern, struct error *err)
{
    uint64_t names = 1;

    if (pattern.len > MAX_PATTERN)
        return fail(err, "a host pattern is over the limit of %d bytes", MAX_PATTERN);
    for (struct span rest = pattern; rest.len;) {
        bool opens = span_has(rest, '[');
        bool valid = !span_has(span_cut(&rest, '['), ']') && (!opens || span_has(rest, ']'));
        struct span ranges = span_cut(&rest, ']');
        uint64_t choices = !opens;

        for (struct range range; valid && ranges.len;) {
            valid = next_range(&ranges, &range);
            choices += valid ? range.numbers.last - range.numbers.first + 1 : 0;
        }
        if (!valid || choices == 0)
            return fail(err, "'%.*s' has a bad range; write it as n[01-08,11]", SPAN_ARG(pattern));
        if (choices > MAX_HOSTS || (names *= choices) > MAX_HOSTS)
            return fail(err, "'%.*s' names more hosts than the limit of %d", SPAN_ARG(pattern),
                        MAX_HOSTS);
    }
    return true;
}

/* Adds a host for each expansion of the ranges in REST, with NAME as the prefix of its name. */
static bool expand(struct hosts *hosts, struct buf *name, struct span rest, struct host like,
                   struct error *err)
{
    buf_add(name, span_cut(&rest, '['));
    if (rest.len == 0 || name->len > MAX_HOST_NAME) {
        like.name = (char *)buf_string(name);
        return hosts_add(hosts, &like, err);
    }

    struct span ranges = span_cut(&rest, ']');
    size_t stem = name->len;
    for (struct range range; ranges.len && next_range(&ranges, &range);) {
        for (uint32_t number = range.numbers.first; number <= range.numbers.last; number++) {
            name->len = stem;
            buf_printf(name, "%0*u", range.width, number);
            if (!expand(hosts, name, rest, like, err))
                return false;
        }
    }
    return true;
}

/* Splits off ":SLOTS". Several colons are an IPv6 address, unless a bracket comes before the last.
 */
static bool take_slots(struct span *pattern, struct host *like, struct error *err)
{
    const char *last = pattern->len ? memrchr(pattern->ptr, ':', pattern->len) : NULL;

    if (!last)
        return true;

    struct span slots = *pattern;
    struct span name = span_take(&slots, (size_t)(last - pattern->ptr));
    if (span_has(name, ':') && last[-1] != ']')
        return true;
    span_take(&slots, 1);
    *pattern = name;
    like->per_core = like->bare = false;
    return hosts_parse_slots(slots, &like->slots, err);
}

bool hosts_add_pattern(struct hosts *hosts, struct span pattern, struct host like,
                       struct error *err)
{
    struct buf name = {0};

    if (!take_slots(&pattern, &like, err))
        return false;
    if (like.name)
        buf_printf(&name, "%s@", like.name);
    /* Ssh wants [::1] without its brackets. */
    if (span_has(pattern, ':') && span_has(pattern, '[')) {
        buf_add(&name, span_cut(&pattern, '['));
        buf_add(&name, span_cut(&pattern, ']'));
    }

    bool added = check_pattern(pattern, err) && expand(hosts, &name, pattern, like, err);
    buf_fini(&name);
    return added;
}

bool hosts_add_list(struct hosts *hosts, struct span list, struct error *err)
{
    size_t before = hosts->mentions;

    while (list.len) {
        size_t length = 0;

        for (bool inside = false; length < list.len; length++) {
            char c = list.ptr[length];

            if (!inside && span_has(SPAN(", \t\r\n"), c))
                break;
            inside = c == '[' || (inside && c != ']');
        }

        struct span pattern = span_take(&list, length);
        span_take(&list, 1);
        if (pattern.len &&
            !hosts_add_pattern(hosts, pattern, (struct host){.slots = 1, .bare = true}, err))
            return false;
    }
    return hosts->mentions > before || fail(err, "the list of hosts is empty");
}

bool hosts_add_missing(struct hosts *to, const struct hosts *from, struct error *err)
{
    for (size_t i = 0; i < from->count; i++)
        if (hosts_find(to, from->v[i].name) == NO_HOST && !hosts_add(to, &from->v[i], err))
            return false;
    return true;
}

uint32_t hosts_total_slots(const struct hosts *hosts)
{
    uint32_t total = 0;

    for (size_t i = 0; i < hosts->count; i++)
        total = MIN(total + hosts->v[i].slots, MAX_RANKS + 1);
    return total;
}

/* Whether NEXT is NAME with the number that starts at STEM raised by STEP, and padded alike. */
static bool is_in_run(const char *name, size_t stem, size_t step, const char *next)
{
    struct span digits = span_of(name + stem);
    uint32_t number;

    if (!span_u32(digits, INT32_MAX, &number))
        return false;

    char *expected = xformat("%.*s%0*zu", (int)stem, name, (int)digits.len, number + step);
    bool same = span_is(span_of(next), expected);
    free(expected);
    return same;
}

void hosts_abbreviate(const struct strv *names, struct buf *out)
{
    for (size_t first = 0, last; first < names->count; first = last + 1) {
        const char *name = names->v[first];
        size_t stem = span_of(name).len;

        while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
            stem--;
        for (last = first; last + 1 < names->count; last++)
            if (!is_in_run(name, stem, last + 1 - first, names->v[last + 1]))
                break;
        buf_puts(out, first ? "," : "");
        if (last == first)
            buf_puts(out, name);
        else
            buf_printf(out, "%.*s[%s-%s]", (int)stem, name, name + stem, names->v[last] + stem);
    }
}
