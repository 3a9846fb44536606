/* What ranks write to a terminal, as the progress bars take it. */
#include "console/bars.h"
#include "fuzz/targets.h"

enum { WORLD = 1, ROWS = 5 };

static void check_passed_on(void *ctx, const struct rank_text *piece)
{
    if (!piece->text.len || !span_is(piece->prefix, "tag"))
        abort();
}

/* The input is pieces of output that end with '|'. A piece's length picks its rank and stream. */
void run_bars(struct span input)
{
    struct bars bars = {.next = check_passed_on};
    struct buf drawn = {0};

    while (input.len) {
        struct span text = span_cut(&input, '|');
        unsigned rows = 1;

        bars_take(&bars, (struct rank_text){.source = (uint64_t)WORLD << 32 | text.len % 3,
                                            .is_stderr = text.len % 2,
                                            .prefix = SPAN("tag"),
                                            .text = text});
        buf_clear(&drawn);
        bars_draw(&bars, ROWS, &drawn);
        for (size_t i = 0; i < drawn.len; i++)
            rows += drawn.ptr[i] == '\n';
        if (rows > ROWS)
            abort();
    }
    bars_end_world(&bars, WORLD);
    if (bars.all.count || bars.by_stream.count)
        abort();
    table_fini(&bars.by_stream, NULL);
    buf_fini(&drawn);
}

bool seed_bars(unsigned index, struct buf *out)
{
    static const char *const seeds[] = {
        "line\r\n\r 5%|\r10%\r|\r\033[32m20%\033[m|\r   \r|\r100%\nmore",
        "\router\n\rinner\033[A\n\rinner\033[A|\r\033[2K\033[99A\033]8;;x\033\\\033[1G\033[?25h\n",
    };

    if (index < LENGTH(seeds))
        buf_puts(out, seeds[index]);
    return index < LENGTH(seeds);
}
