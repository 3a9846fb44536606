#include "pool/task_log.h"

#include <endian.h>
#include <sodium.h>
#include <string.h>

#include "base/json.h"

enum { ID_BYTES = 8 };

static uint64_t id_of_bytes(const uint8_t bytes[ID_BYTES])
{
    struct reader r = reader_of((struct span){(const char *)bytes, ID_BYTES});

    return reader_u64(&r);
}

uint64_t task_id(struct span line)
{
    static const uint8_t key[crypto_shorthash_KEYBYTES];
    uint8_t hash[ID_BYTES];

    crypto_shorthash(hash, (const uint8_t *)line.ptr, line.len, key);
    return id_of_bytes(hash);
}

void task_record_format(const struct task_record *r, struct buf *out)
{
    uint64_t bytes = htobe64(r->id);
    char id[2 * ID_BYTES + 1];

    sodium_bin2hex(id, sizeof id, (const uint8_t *)&bytes, sizeof bytes);
    buf_u8(out, '{');
    json_integer(out, "version", TASK_LOG_VERSION);
    json_integer(out, "line", r->line);
    json_integer(out, "task", r->number);
    json_string(out, "id", id);
    json_string(out, "options", r->options);
    json_string(out, "command", r->command);
    json_open(out, "hosts", '[');
    for (size_t i = 0; i < r->hosts->count; i++)
        json_string(out, NULL, r->hosts->v[i].name);
    json_close(out, ']');
    json_integer(out, "status", r->verdict->status);
    json_string(out, "cause", r->verdict->status ? r->verdict->cause : NULL);
    json_integer(out, "restarts", r->restarts);
    if (r->earlier.len) {
        buf_puts(out, ",\"earlier\":");
        buf_add(out, r->earlier);
        json_close(out, ']');
    }
    json_seconds(out, "started", r->started_ms * 1000);
    json_seconds(out, "ended", r->ended_ms * 1000);
    json_seconds(out, "cpu_seconds", r->cpu_us);
    json_integer(out, "peak_memory_bytes", (int64_t)r->peak_bytes);
    buf_puts(out, "}\n");
}

/* Takes the text up to the next of STOPS that is outside strings and brackets, and that character.
 * False if there is none. */
static bool take_until(struct span *rest, const char *stops, struct span *text, char *stop)
{
    size_t depth = 0;
    bool in_string = false;

    for (size_t i = 0; i < rest->len; i++) {
        char c = rest->ptr[i];

        if (in_string) {
            i += c == '\\';
            in_string = c != '"';
        } else if (depth == 0 && c && strchr(stops, c)) {
            *text = span_trim(span_take(rest, i));
            *stop = span_take(rest, 1).ptr[0];
            return true;
        } else {
            in_string = c == '"';
            depth += c == '[' || c == '{';
            depth -= depth && (c == ']' || c == '}');
        }
    }
    return false;
}

static bool parse_id(struct span text, uint64_t *id)
{
    uint8_t bytes[ID_BYTES];

    if (text.len != 2 * sizeof bytes + 2 ||
        sodium_hex2bin(bytes, sizeof bytes, text.ptr + 1, 2 * sizeof bytes, NULL, NULL, NULL) != 0)
        return false;
    *id = id_of_bytes(bytes);
    return true;
}

bool successes_add(struct successes *s, struct span line, struct error *err)
{
    struct span key, value, version = NO_BYTES, number = NO_BYTES, id = NO_BYTES, status = NO_BYTES;
    struct span task = NO_BYTES;
    struct success found = {0};
    uint32_t known;

    span_skip(&line, "\xef\xbb\xbf");
    line = span_trim(line);
    if (line.len == 0 || span_has(line, '\0')) /* a host's crash leaves zeros in place of data */
        return true;
    if (!span_skip(&line, "{"))
        return fail(err, "this is not a line of a task log");
    for (char stop = ','; stop == ',';) {
        if (!take_until(&line, ":", &key, &stop) || !take_until(&line, ",}", &value, &stop))
            return true;
        *(span_is(key, "\"version\"")  ? &version
          : span_is(key, "\"line\"")   ? &number
          : span_is(key, "\"task\"")   ? &task
          : span_is(key, "\"id\"")     ? &id
          : span_is(key, "\"status\"") ? &status
                                       : &key) = value;
    }
    if (span_u32(version, UINT32_MAX, &known) && known != TASK_LOG_VERSION)
        return fail(err, "this line is of version %u, and this muster reads version %d", known,
                    TASK_LOG_VERSION);
    if (!version.len || !status.len || !span_u32(number, UINT32_MAX, &found.line) ||
        !parse_id(id, &found.id))
        return fail(err, "this is not a line of a task log");
    if (!span_u32(task, UINT32_MAX, &found.number)) /* a log from before that field */
        found.number = found.line;
    found.failed = found.spent = !span_is(status, "0");
    found.order = (uint32_t)s->count;
    *PUSH(s->v, s->count) = found;
    return true;
}

static int by_id_and_line(const void *a, const void *b)
{
    const struct success *x = a, *y = b;

    return x->id != y->id ? (x->id < y->id ? -1 : 1) : x->line < y->line ? -1 : x->line > y->line;
}

void successes_sort(struct successes *s)
{
    size_t kept = 0;

    if (s->count)
        qsort(s->v, s->count, sizeof *s->v, by_id_and_line);
    for (size_t i = 0; i < s->count; i++) {
        if (!kept || by_id_and_line(&s->v[kept - 1], &s->v[i]))
            s->v[kept++] = s->v[i];
        else if (s->v[i].order > s->v[kept - 1].order)
            s->v[kept - 1] = s->v[i];
    }
    s->count = kept;
}

void successes_fini(struct successes *s)
{
    free(s->v);
    *s = (struct successes){0};
}

/* The first success with that id on that line or a later one, or NULL. */
static struct success *find(const struct successes *s, uint64_t id, uint32_t line)
{
    struct success key = {.id = id, .line = line};
    size_t low = 0;

    for (size_t high = s->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (by_id_and_line(&s->v[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < s->count && s->v[low].id == id ? &s->v[low] : NULL;
}

bool successes_match(struct successes *s, uint64_t id, uint32_t line)
{
    struct success *found = find(s, id, line);

    if (!found || found->line != line || found->failed)
        return false;
    found->spent = true;
    return true;
}

void successes_note_line(struct successes *s, uint64_t id, uint32_t line)
{
    struct success *first = find(s, id, 0);

    if (first && first->in_file < 2)
        first->in_file++;
    successes_match(s, id, line);
}

void successes_settle(struct successes *s)
{
    for (size_t first = 0, end; first < s->count; first = end) {
        const struct success *newest = &s->v[first];

        for (end = first; end < s->count && s->v[end].id == newest->id; end++)
            if (s->v[end].order > newest->order)
                newest = &s->v[end];
        for (size_t i = first; s->v[first].in_file == 1 && i < end; i++) {
            s->v[i].failed = newest->failed;
            s->v[i].spent |= newest->failed;
        }
    }
}

bool successes_has_failed(const struct successes *s, uint64_t id, uint32_t line)
{
    const struct success *found = find(s, id, line);

    return found && found->line == line && found->failed;
}

bool successes_match_moved(struct successes *s, uint64_t id, uint32_t last_line)
{
    struct success *first = find(s, id, 0);

    for (struct success *each = first ? first + first->searched : NULL;
         each && each < s->v + s->count && each->id == id && each->line <= last_line;
         each++, first->searched++) {
        if (!each->spent) {
            each->spent = true;
            return true;
        }
    }
    return false;
}
