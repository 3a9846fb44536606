#include "pool/task_file.h"

#include <ctype.h>

static void consume(struct task_file *f, size_t count)
{
    buf_consume(&f->bytes, count);
    f->taken = f->searched = 0;
}

/* LF, CRLF and a lone CR each end a line. One that is too long is returned as soon as that is
 * known, and the rest of it is dropped as it comes. */
static bool next_line(struct task_file *f, struct span *line)
{
    struct buf *b = &f->bytes;

    for (;;) {
        if (f->taken)
            consume(f, f->taken);
        if (f->after_cr && b->len) {
            consume(f, b->ptr[0] == '\n');
            f->after_cr = false;
        }
        while (f->searched < b->len && b->ptr[f->searched] != '\n' && b->ptr[f->searched] != '\r')
            f->searched++;

        bool whole = f->searched < b->len, is_rest = f->skipped;
        if (!whole && !(b->len && (f->ended || is_rest || f->searched > TASK_LINE_MAX)))
            return false;
        *line = (struct span){b->ptr, f->searched};
        f->after_cr = whole && b->ptr[f->searched] == '\r';
        f->taken = f->searched + whole;
        f->skipped = whole ? 0 : f->skipped + f->searched;
        if (!is_rest)
            return true;
    }
}

enum task_result task_file_next(struct task_file *f, struct task_line *line, struct error *err)
{
    for (struct span text; next_line(f, &text);) {
        *line = (struct task_line){.number = ++f->lines, .text = NO_BYTES};
        if (text.len > TASK_LINE_MAX) {
            fail(err, "the line is longer than the limit of %d bytes", TASK_LINE_MAX);
            return TASK_BAD;
        }
        if (span_has(text, '\0')) {
            fail(err, "holds a NUL byte; save the file as UTF-8");
            return TASK_BAD;
        }
        span_skip(&text, "\xef\xbb\xbf"); /* on any line, since files get joined with cat */
        line->text = span_trim(text);
        if (line->text.len && line->text.ptr[0] != '#')
            return TASK_FOUND;
    }
    return TASK_NONE;
}

struct span task_line_word(struct span *rest)
{
    struct span all = *rest;

    while (rest->len && !isspace((unsigned char)rest->ptr[0])) {
        char c = span_take(rest, 1).ptr[0];

        if (c == '"' || c == '\'')
            span_cut(rest, c);
    }
    all.len -= rest->len;
    *rest = span_trim(*rest);
    return all;
}
