#include "job/death.h"

#include <string.h>

#include "base/reader.h"

void death_encode(const struct death_details *d, struct buf *out)
{
    buf_u32(out, d->pid);
    buf_u8(out, d->oom);
    buf_u8(out, d->core_kind);
    buf_bytes(out, d->core);
    buf_bytes(out, d->words);
    buf_u8(out, d->reads_as_error);
    buf_u32(out, d->age_ms);
}

bool death_decode(struct death_details *d, struct span bytes)
{
    struct reader r = reader_of(bytes);

    d->pid = reader_u32(&r);
    d->oom = reader_u8(&r);
    d->core_kind = reader_u8(&r);
    d->core = reader_bytes(&r);
    d->words = reader_bytes(&r);
    d->reads_as_error = reader_u8(&r);
    d->age_ms = reader_u32(&r);
    reader_require(&r, d->oom <= OOM_YES && d->core_kind <= CORE_PIPED &&
                           d->core.len <= CORE_NAME_MAX && d->words.len <= LAST_WORDS_MAX);
    if (!reader_done(&r))
        *d = (struct death_details){.core = NO_BYTES, .words = NO_BYTES};
    return reader_done(&r);
}

void tail_add(struct buf *tail, struct span text)
{
    span_take(&text, text.len - MIN(text.len, LAST_WORDS_MAX));
    buf_consume(tail, tail->len - MIN(tail->len, LAST_WORDS_MAX - text.len));
    buf_add(tail, text);
}

/* Removes the last line from TEXT, and returns what would show of it. */
static struct span cut_last_line(struct span *text)
{
    const char *newline = memrchr(text->ptr, '\n', text->len);
    const char *end = text->ptr + text->len, *start = newline ? newline + 1 : text->ptr;

    text->len = newline ? (size_t)(newline - text->ptr) : 0;
    while (end > start && (end[-1] == '\r' || end[-1] == ' '))
        end--;

    const char *overwritten = memrchr(start, '\r', (size_t)(end - start));
    start = overwritten ? overwritten + 1 : start;
    return (struct span){start, (size_t)(end - start)};
}

static void add_without_colours(struct span line, struct buf *out)
{
    while (line.len) {
        if (!span_skip(&line, "\033[")) {
            char c = span_take(&line, 1).ptr[0];

            buf_u8(out, c ? (uint8_t)c : ' ');
            continue;
        }
        while (line.len && (unsigned char)span_take(&line, 1).ptr[0] < '@')
            continue;
    }
}

void last_lines(struct span text, size_t most, struct buf *out)
{
    struct span lines[LAST_LINES_MAX];
    size_t count = 0;

    while (text.len && count < MIN(most, LENGTH(lines)))
        count += (lines[count] = cut_last_line(&text)).len > 0;
    while (count--) {
        add_without_colours(lines[count], out);
        buf_u8(out, '\n');
    }
}

/* As Python, C, C++, Fortran, Rust and the MPI libraries put it. A solver's "error = 1e-9" is none.
 */
bool words_read_as_error(struct span text)
{
    static const char *const marks[] = {
        "Traceback (", "Error:",    "error:",           "ERROR", "Exception", "Fatal", "FATAL",
        "panicked",    "Assertion", "terminate called", "Abort", "ABORT"};

    for (size_t i = 0; text.len && i < LENGTH(marks); i++)
        if (memmem(text.ptr, text.len, marks[i], strlen(marks[i])))
            return true;
    return false;
}

struct span words_gist(struct span lines)
{
    struct span last = NO_BYTES;

    while (lines.len) {
        struct span line = span_trim(cut_last_line(&lines));

        if (span_among(line, "Traceback*")) /* its exception has a name that we do not know */
            break;
        if (words_read_as_error(line))
            return line;
        last = last.len ? last : line;
    }
    return last;
}
