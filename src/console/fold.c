#include "console/fold.h"

#include <stdio.h>
#include <string.h>

#include "placement/rank_list.h"

enum {
    QUIET_MS = 300, /* text is released once the ranks have printed nothing for this long */
    LONGEST_HOLD_MS = 1000,
    COST_MAX = 4 << 20,
    COST_OF_LINE = 64,
};

/* A line that one or more ranks have printed. If a rank repeats a line, each repeat is a struct of
 * its own, which pairs up with the same repeat by other ranks. */
struct line {
    struct span text;
    struct line *repeat;
    uint32_t first_rank; /* an index into the fold's ranks */
    uint32_t ranks;      /* how many have it and have yet to pass it */
    uint32_t waiting;    /* how many have it as their next line */
    /* In the first of a chain of repeats: the last rank to print it, and that rank's last repeat.
     */
    uint32_t last_rank;
    struct line *last_repeat;
};

struct fold_rank {
    uint32_t rank;
    struct buf text;
    struct line **lines; /* ends with NULL */
    size_t count, at;
};

static int by_rank(const void *a, const void *b)
{
    return (int)(*(struct fold_rank *const *)a)->rank - (int)(*(struct fold_rank *const *)b)->rank;
}

static struct line *find_line(struct table *lines, struct span text, uint32_t rank)
{
    struct line *first = table_get(lines, text), *line = first;

    if (first && first->last_rank == rank)
        line = first->last_repeat->repeat;
    if (!line) {
        line = NEW(struct line);
        line->text = text;
        line->first_rank = rank;
        if (first)
            first->last_repeat->repeat = line;
        else
            table_put(lines, text, first = line);
    }
    first->last_rank = rank;
    first->last_repeat = line;
    line->ranks++;
    return line;
}

static void free_repeats(void *first)
{
    for (struct line *line = first, *next; line; line = next) {
        next = line->repeat;
        free(line);
    }
}

static void free_rank(void *rank)
{
    struct fold_rank *r = rank;

    buf_fini(&r->text);
    free(r->lines);
    free(r);
}

static void split_into_lines(struct fold_rank *r, uint32_t index, struct table *lines)
{
    char own_tag[24]; /* PyTorch puts this before each line of a traceback */

    snprintf(own_tag, sizeof own_tag, "[rank%u]: ", r->rank);
    for (struct span rest = buf_span(&r->text); rest.len;) {
        const char *end = memchr(rest.ptr, '\n', rest.len);
        struct span text = span_take(&rest, end ? (size_t)(end - rest.ptr) + 1 : rest.len);

        if (end)
            span_skip(&text, own_tag);
        *PUSH(r->lines, r->count) = find_line(lines, text, index);
    }
    PUSH(r->lines, r->count);
    r->lines[0]->waiting++;
}

/* Passes LINE on for the ranks that are waiting at it, and moves each of them to its next line. */
static void pass_on(struct fold *f, struct line *line)
{
    struct rank_text piece = f->first;
    struct rank_list list = {0};
    bool is_shared = line->waiting > 1;

    for (struct fold_rank **each = f->ranks + line->first_rank; line->waiting; each++) {
        struct fold_rank *r = *each;

        if (r->lines[r->at] != line)
            continue;
        line->waiting--;
        line->ranks--;
        if (r->lines[++r->at])
            r->lines[r->at]->waiting++;
        rank_list_add(&list, piece.world_index, r->rank);
        piece.source = piece.source >> 32 << 32 | r->rank;
    }
    if (is_shared) /* a source that is no rank's, so that nothing continues an unfinished line */
        piece.source = ++f->shared_lines << 1 | piece.is_stderr;
    f->tag.len = piece.stamp_length;
    buf_printf(&f->tag, "[%s] ", buf_string(&list.text));
    buf_fini(&list.text);
    piece.prefix = buf_span(&f->tag);
    piece.text = line->text;
    piece.needs_newline = true;
    f->next(f->ctx, &piece);
}

/* Passes on each rank's lines as far as its next shared one. Returns the shared line to pass on
 * next, which is one that all of its ranks have reached; or NULL if no line is left. */
static struct line *pass_own_lines(struct fold *f)
{
    struct line *ready = NULL, *blocked = NULL;

    for (size_t i = 0; i < f->count; i++) {
        const struct fold_rank *r = f->ranks[i];
        struct line *line;

        while ((line = r->lines[r->at]) && line->ranks == 1)
            pass_on(f, line);
        if (line && !ready && line->waiting == line->ranks)
            ready = line;
        blocked = blocked ? blocked : line;
    }
    /* If no line is ready, ranks have printed lines in different orders. The lowest rank's next
     * line then goes first, and is shown again for the ranks that reach it later. */
    return ready ? ready : blocked;
}

void fold_release(struct fold *f)
{
    struct table lines = {0};

    if (!f->count)
        return;
    timer_stop(&f->timer);
    qsort(f->ranks, f->count, sizeof(struct fold_rank *), by_rank);
    for (uint32_t i = 0; i < f->count; i++)
        split_into_lines(f->ranks[i], i, &lines);
    for (struct line *shared; (shared = pass_own_lines(f));)
        pass_on(f, shared);
    table_fini(&lines, free_repeats);
    table_fini(&f->by_rank, free_rank);
    free(f->ranks);
    f->ranks = NULL;
    f->count = f->cost = 0;
}

static void release(void *ctx)
{
    fold_release(ctx);
}

void fold_take(struct fold *f, const struct rank_text *piece)
{
    uint32_t rank = (uint32_t)piece->source;
    uint64_t now = loop_now(f->loop);

    if (f->first.source >> 32 != piece->source >> 32)
        fold_release(f);
    if (!f->count) {
        f->first = *piece;
        f->due_ms = now + LONGEST_HOLD_MS;
        buf_clear(&f->tag);
        buf_add(&f->tag, (struct span){piece->prefix.ptr, piece->stamp_length});
    }

    struct fold_rank *r = table_get(&f->by_rank, BYTES_OF(rank));
    if (!r) {
        *PUSH(f->ranks, f->count) = r = NEW(struct fold_rank);
        r->rank = rank;
        f->cost += COST_OF_LINE;
        table_put(&f->by_rank, BYTES_OF(rank), r);
    }
    buf_add(&r->text, piece->text);
    for (size_t i = 0; i < piece->text.len; i++)
        f->cost += piece->text.ptr[i] == '\n' ? COST_OF_LINE : 1;
    if (f->cost >= COST_MAX || now >= f->due_ms)
        fold_release(f);
    else
        timer_start(&f->timer, f->loop, MIN(f->due_ms - now, QUIET_MS), release, f);
}
