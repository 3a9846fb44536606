#include "blame/words.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

enum { SHORT_TRACEBACK_FRAMES = 4 }; /* so few fit among the lines that are shown */

static bool contains_any(struct span text, const char *const *marks)
{
    while (*marks && !span_has_text(text, *marks))
        marks++;
    return *marks;
}

void tail_add(struct buf *tail, struct span text, size_t most)
{
    span_take(&text, text.len - MIN(text.len, most));
    buf_consume(tail, tail->len - MIN(tail->len, most - text.len));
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
        "panicked",    "Assertion", "terminate called", "Abort", "ABORT",     NULL};

    return contains_any(text, marks);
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

bool words_miss_a_peer(struct span text)
{
    /* As the C library, Gloo and NCCL put it. */
    static const char *const marks[] = {"by peer", "Broken pipe", "remote process exited",
                                        "remote peer", NULL};

    return contains_any(text, marks);
}

bool words_tell_of_own_abort(struct span text)
{
    return span_has_text(text, "application called MPI_Abort(");
}

static struct span after_digits(struct span text)
{
    while (text.len && isdigit((unsigned char)text.ptr[0]))
        span_take(&text, 1);
    return text;
}

bool words_say_the_same(struct span a, struct span b)
{
    struct span x = after_digits(words_gist(a)), y = after_digits(words_gist(b));

    while (x.len && y.len && x.ptr[0] == y.ptr[0]) {
        x = after_digits((struct span){x.ptr + 1, x.len - 1});
        y = after_digits((struct span){y.ptr + 1, y.len - 1});
    }
    return !x.len && !y.len;
}

static bool is_frame(struct span line)
{
    return span_has_text(line, "  File \"") && span_has_text(line, "\", line ");
}

static bool is_library_frame(struct span line)
{
    static const char *const marks[] = {"-packages/", "/lib/python", "\"<frozen ", NULL};

    return is_frame(line) && contains_any(line, marks);
}

struct span words_own_frame(struct span text)
{
    while (text.len) {
        struct span line = cut_last_line(&text);

        if (is_frame(line) && !is_library_frame(line))
            return span_trim(line);
    }
    return NO_BYTES;
}

static size_t count_frames(struct span text)
{
    size_t count = 0;

    while (text.len)
        count += is_frame(span_cut(&text, '\n'));
    return count;
}

/* The line of source under a frame, or the row of carets under that. PyTorch starts each line of a
 * traceback with "[rank0]:". */
static bool continues_a_frame(struct span line)
{
    if (span_skip(&line, "[rank"))
        span_cut(&line, ':');
    return span_skip(&line, "    ");
}

static bool is_carets(struct span line)
{
    return line.len && continues_a_frame(line) && span_has(line, '^') &&
           span_has(SPAN("^~"), line.ptr[line.len - 1]);
}

/* Removes a notice that only says that MPI_Abort was called from the front of TEXT, if one is
 * there. Open MPI's stands between two rows of dashes, and MPICH's is one line. */
static bool skip_abort_notice(struct span *text)
{
    struct span rest = *text, line = span_cut(&rest, '\n');

    if (span_among(line, "--------*") && span_skip(&rest, "MPI_ABORT was invoked")) {
        while (rest.len && !span_among(span_cut(&rest, '\n'), "--------*"))
            continue;
    } else if (!words_tell_of_own_abort(line)) {
        return false;
    }
    *text = rest;
    return true;
}

void words_condense(struct span text, struct buf *out)
{
    size_t frames_left = count_frames(text), hidden = 0;
    bool is_long = frames_left > SHORT_TRACEBACK_FRAMES, hiding = false;

    while (text.len) {
        if (skip_abort_notice(&text))
            continue;

        struct span line = span_cut(&text, '\n');

        if (is_frame(line)) {
            hiding = --frames_left && is_long && is_library_frame(line);
            hidden += hiding;
        } else if (!continues_a_frame(line)) {
            hiding = false;
        }
        if (hiding || (is_long && is_carets(line)))
            continue;
        if (hidden)
            buf_printf(out, "  ... %zu frame%s in libraries\n", hidden, plural(hidden));
        hidden = 0;
        buf_add(out, line);
        buf_u8(out, '\n');
    }
}
