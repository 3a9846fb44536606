#include "placement/hostfile.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "placement/keywords.h"

/* Takes a word that ends at white space or at one of STOPS. */
static struct span next_token(struct span *line, const char *stops)
{
    size_t length = 0;

    *line = span_trim(*line);
    while (length < line->len && !isspace((unsigned char)line->ptr[length]) &&
           !strchr(stops, line->ptr[length]))
        length++;
    return span_take(line, length);
}

/* Takes KEY=VALUE, however it is spaced. */
static bool next_field(struct span *line, struct span *key, struct span *value, struct error *err)
{
    *key = next_token(line, "=");
    *line = span_trim(*line);
    if (!span_skip(line, "=")) {
        *value = NO_BYTES;
        return fail(err, "expected KEY=VALUE, such as slots=2, and found '%.*s'", SPAN_ARG(*key));
    }
    *value = span_word(line);
    return true;
}

enum ignored_field { IGNORED_BINDING, IGNORED_INTERFACE, IGNORED_CARD, IGNORED_COUNT };

struct reading {
    struct hosts *hosts;
    bool warned[IGNORED_COUNT];
};

static void ignore(struct reading *r, enum ignored_field field, const char *what,
                   const char *instead)
{
    if (!r->warned[field])
        notice("ignoring %s in the host file; %s", what, instead);
    r->warned[field] = true;
}

static bool apply_field(struct reading *r, struct host *like, struct span key, struct span value,
                        struct error *err)
{
    bool valid = true;

    if (keyword_among(key, "slots cpu count")) {
        like->per_core = false;
        valid = hosts_parse_slots(value, &like->slots, err);
    } else if (keyword_among(key, "max_slots max-slots")) {
        valid = hosts_parse_slots(value, &like->max_slots, err);
    } else if (keyword_among(key, "user username")) {
        free(like->name);
        like->name = span_dup(value);
    } else if (span_is_nocase(key, "port")) {
        uint32_t port = 0;

        valid = (span_u32(value, UINT16_MAX, &port) && port) ||
                fail(err, "'%.*s' is not a port", SPAN_ARG(value));
        like->port = (uint16_t)port;
    } else if (span_is_nocase(key, "binding")) {
        ignore(r, IGNORED_BINDING, "binding=", "use --bind-to");
    } else if (span_is_nocase(key, "ifhn")) {
        ignore(r, IGNORED_INTERFACE, "ifhn=", "use --net");
    } else {
        valid = fail(err, "unknown field '%.*s'", SPAN_ARG(key));
    }
    return valid;
}

/* Removes the network card from MVAPICH's NAME:SLOTS:CARD[:PORT], and returns whether there was
 * one. An IPv6 address is not mistaken for that form, because it has "::" or more colons. */
static bool drop_card(struct span *pattern)
{
    struct span rest = *pattern, name = span_cut(&rest, ':'), slots = span_cut(&rest, ':');
    struct span card = span_cut(&rest, ':');

    if (!name.len || !card.len || span_has(rest, ':') || span_has(card, ']') ||
        span_has(rest, ']') ||
        (rest.len == 0 && card.ptr + card.len != pattern->ptr + pattern->len) ||
        !span_u32(slots, MAX_RANKS, &(uint32_t){0}))
        return false;
    pattern->len = name.len + 1 + slots.len;
    return true;
}

static bool parse_host(void *ctx, struct span line, struct error *err)
{
    struct reading *r = ctx;
    struct host like = {.slots = 1, .per_core = true};
    struct span pattern = span_word(&line), key, value;
    bool valid = true;

    if (drop_card(&pattern))
        ignore(r, IGNORED_CARD, "the network cards", "set MV2_IBA_HCA or UCX_NET_DEVICES");
    line = span_trim(line);

    bool spaced_colon = span_skip(&line, ":");
    if (line.len && pattern.len > 1 && pattern.ptr[pattern.len - 1] == ':') {
        pattern.len--;
        spaced_colon = true;
    }
    if (spaced_colon || (line.len && isdigit((unsigned char)line.ptr[0]))) {
        like.per_core = false;
        valid = hosts_parse_slots(span_word(&line), &like.slots, err);
        if (!span_has(line, '='))
            line = NO_BYTES; /* ignore Grid Engine's queue and processor columns */
    }
    while (valid && span_trim(line).len)
        valid = next_field(&line, &key, &value, err) && apply_field(r, &like, key, value, err);

    if (like.per_core && like.max_slots)
        like = (struct host){.name = like.name,
                             .slots = like.max_slots,
                             .max_slots = like.max_slots,
                             .port = like.port};
    if (valid && like.max_slots && like.max_slots < like.slots)
        valid = fail(err, "max_slots is less than slots");
    like.bare = like.per_core;
    valid = valid && hosts_add_pattern(r->hosts, pattern, like, err);
    free(like.name);
    return valid;
}

bool hostfile_parse(struct hosts *hosts, struct span text, const char *name, struct error *err)
{
    return text_parse_lines(text, name, parse_host, &(struct reading){hosts}, err) &&
           (hosts->count || fail(err, "%s:1: the file names no host", name));
}

bool hostfile_read(struct hosts *hosts, const char *path, struct error *err)
{
    struct buf text = {0};
    bool parsed =
        file_read_text(path, &text, err) && hostfile_parse(hosts, buf_span(&text), path, err);

    buf_fini(&text);
    return parsed;
}

static bool parse_rank(void *ctx, struct span line, struct error *err)
{
    struct rankfile *file = ctx;
    struct span number, host, key = SPAN("slot"), cpus = NO_BYTES;
    uint32_t rank;

    if (!span_is_nocase(span_word(&line), "rank") || !next_field(&line, &number, &host, err) ||
        !span_u32(number, MAX_RANKS - 1, &rank) || host.len == 0 ||
        (span_trim(line).len && !next_field(&line, &key, &cpus, err)) ||
        !keyword_among(key, "slot slots") || span_trim(line).len)
        return fail(err, "expected a line like 'rank 0=host slot=0-3'");

    while (file->hosts.count <= rank) {
        strv_add_take(&file->hosts, NULL);
        strv_add_take(&file->cpus, NULL);
    }
    if (file->hosts.v[rank])
        return fail(err, "rank %u is placed twice", rank);
    file->hosts.v[rank] = span_dup(host);
    file->cpus.v[rank] = span_dup(cpus);
    return true;
}

bool rankfile_read(struct rankfile *file, const char *path, struct error *err)
{
    if (!file_parse_lines(path, parse_rank, file, err))
        return false;
    for (size_t rank = 0; rank < MAX(file->hosts.count, 1); rank++)
        if (rank == file->hosts.count || !file->hosts.v[rank])
            return fail(err, "%s does not place rank %zu", path, rank);
    return true;
}
