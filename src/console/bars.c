#include "console/bars.h"

#include <string.h>

enum {
    ROWS_MAX = 16,   /* of one bar */
    ROW_MAX = 4096,  /* bytes; a longer row is no bar, and is passed on */
    ESCAPE_MAX = 64, /* bytes in one control sequence */
};

/* The small screen that one stream draws on. It has several rows if the program moves the cursor
 * up, as tqdm does for nested bars. */
struct bar {
    struct list_link link;
    uint64_t key;
    struct rank_text origin; /* the piece that began it, without its spans */
    struct buf prefix;
    struct buf rows[ROWS_MAX];
    unsigned count, at; /* of rows; and the cursor's */
    size_t stale;       /* how much of the cursor's row the next character replaces */
    struct buf escape;  /* a control sequence that is not complete yet */
};

static void pass_on(const struct bars *b, struct rank_text piece, struct span text)
{
    piece.text = text;
    if (text.len)
        b->next(b->ctx, &piece);
}

static struct bar *begin_bar(struct bars *b, uint64_t key, const struct rank_text *piece)
{
    struct bar *bar = NEW(struct bar);

    bar->key = key;
    bar->origin = *piece;
    bar->count = 1;
    buf_add(&bar->prefix, piece->prefix);
    table_put(&b->by_stream, BYTES_OF(key), bar);
    list_append(&b->all, &bar->link);
    LIST_FOR_EACH (other, &b->all, struct bar, link) {
        if (other == bar)
            break;
        if (other->key > key) {
            list_remove(&b->all, &other->link);
            list_append(&b->all, &other->link);
        }
    }
    return bar;
}

static bool is_blank(const struct buf *row)
{
    return !span_trim(buf_span(row)).len;
}

/* Passes on the bar's rows and frees it. Blank rows are left out, unless the program itself has
 * ended the bar with a newline. */
static void end_bar(struct bars *b, struct bar *bar, bool keeps_blanks)
{
    bar->origin.prefix = buf_span(&bar->prefix);
    for (struct buf *row = bar->rows; row < bar->rows + bar->count; row++) {
        buf_u8(row, '\n');
        if (keeps_blanks || !is_blank(row))
            pass_on(b, bar->origin, buf_span(row));
        buf_fini(row);
    }
    list_remove(&b->all, &bar->link);
    table_remove(&b->by_stream, BYTES_OF(bar->key));
    buf_fini(&bar->prefix);
    buf_fini(&bar->escape);
    free(bar);
    b->changed = true;
}

/* Rows above the bar have been passed on already, so moving there adds an empty row. */
static void move_up(struct bar *bar)
{
    if (bar->at) {
        bar->at--;
    } else if (bar->count < ROWS_MAX) {
        memmove(bar->rows + 1, bar->rows, bar->count++ * sizeof *bar->rows);
        bar->rows[0] = (struct buf){0};
    }
}

static void return_cursor(struct bar *bar)
{
    bar->stale = bar->rows[bar->at].len;
}

static void erase_stale(struct bar *bar)
{
    buf_consume(&bar->rows[bar->at], bar->stale);
    bar->stale = 0;
}

/* Colours and the showing of the cursor are kept. Erasing in the row, and moving up or to its
 * start, are obeyed. Any other sequence is dropped, since it could damage other ranks' lines. */
static void obey_sequence(struct bar *bar, char command)
{
    struct span sequence = span_of(buf_string(&bar->escape));
    unsigned long number = strtoul(bar->escape.ptr + strlen("\033["), NULL, 10);

    if (command == 'm' || span_is(sequence, "\033[?25h"))
        buf_add(&bar->rows[bar->at], sequence);
    for (unsigned i = 0; command == 'A' && i < MIN(MAX(number, 1), ROWS_MAX); i++)
        move_up(bar);
    if (command == 'A' || (command == 'G' && number <= 1) || (command == 'K' && number == 2))
        return_cursor(bar);
    if (command == 'K')
        erase_stale(bar);
}

/* A control sequence is ESC, '[', parameters, and a byte from '@' up. Other escapes, such as a
 * hyperlink's, stay in the row. */
static void add_to_escape(struct bar *bar, char c)
{
    struct buf *escape = &bar->escape;

    buf_u8(escape, (uint8_t)c);
    if (escape->len == 2 && c != '[')
        buf_add(&bar->rows[bar->at], buf_span(escape));
    else if (escape->len > 2 && c >= '@')
        obey_sequence(bar, c);
    else if (escape->len < ESCAPE_MAX)
        return;
    buf_clear(escape);
}

/* Draws TEXT into the bar. Returns true, with the rest left in TEXT, if the bar is finished. */
static bool feed(struct bar *bar, struct span *text)
{
    while (text->len && bar->rows[bar->at].len < ROW_MAX) {
        char c = *span_take(text, 1).ptr;

        if (c == '\r' || c == '\n') {
            if (c == '\n' && ++bar->at == bar->count)
                return true;
            buf_clear(&bar->escape);
            return_cursor(bar);
        } else if (c == '\033' || bar->escape.len) {
            add_to_escape(bar, c);
        } else {
            erase_stale(bar);
            buf_u8(&bar->rows[bar->at], (uint8_t)c);
        }
    }
    return text->len;
}

/* How much of TEXT comes before the first line that has a carriage return, other than in CRLF. */
static size_t ordinary_length(struct span text)
{
    size_t line = 0;

    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] == '\n')
            line = i + 1;
        else if (text.ptr[i] == '\r' && (i + 1 == text.len || text.ptr[i + 1] != '\n'))
            return line;
    return text.len;
}

void bars_take(struct bars *b, struct rank_text piece)
{
    /* The source with its rank doubled, which makes room for the stream. */
    uint64_t key = piece.source + (uint32_t)piece.source + piece.is_stderr;

    for (struct span rest = piece.text; rest.len;) {
        struct bar *bar = table_get(&b->by_stream, BYTES_OF(key));

        if (!bar)
            pass_on(b, piece, span_take(&rest, ordinary_length(rest)));
        if (!rest.len)
            return;
        bar = bar ? bar : begin_bar(b, key, &piece);
        b->changed = true;
        if (feed(bar, &rest))
            end_bar(b, bar, true);
    }
}

void bars_end_world(struct bars *b, uint32_t world)
{
    LIST_FOR_EACH (bar, &b->all, struct bar, link)
        if (bar->key >> 32 == world)
            end_bar(b, bar, false);
}

void bars_draw(struct bars *b, unsigned rows, struct buf *out)
{
    unsigned drawn = 0;
    size_t left = b->all.count;

    b->changed = false;
    buf_puts(out, "\r\033[?7l"); /* a row that is too wide is cut off, and does not wrap */
    LIST_FOR_EACH (bar, &b->all, struct bar, link) {
        if (drawn + bar->count + (left > 1) > rows)
            break;
        left--;
        for (unsigned i = 0; i < bar->count; i++) {
            if (is_blank(&bar->rows[i]))
                continue;
            buf_puts(out, drawn++ ? "\r\n\033[K" : "");
            buf_add(out, buf_span(&bar->prefix));
            buf_add(out, buf_span(&bar->rows[i]));
            buf_puts(out, "\033[m");
        }
    }
    if (left)
        buf_printf(out, "%s... and %zu more", drawn++ ? "\r\n\033[K" : "", left);
    buf_puts(out, "\033[?7h\r");
    if (drawn > 1)
        buf_printf(out, "\033[%uA", drawn - 1);
}
