/* Keeps the ranks' progress bars at the foot of a terminal, each on a line of its own.
 *
 * A rank's stream has a bar from a carriage return until the newline that ends the line. Meanwhile
 * its text goes into the bar, which is redrawn below all other output. The finished line is passed
 * on as ordinary output. */
#pragma once

#include "base/buf.h"
#include "base/list.h"
#include "base/table.h"
#include "console/rank_text.h"

/* The owner sets NEXT and CTX, and leaves the other fields zero. */
struct bars {
    rank_text_taker *next;
    void *ctx;

    struct list all; /* in the order of the ranks */
    struct table by_stream;
    bool changed; /* since they were last drawn */
};

void bars_take(struct bars *b, struct rank_text piece);
/* Passes on the bars of a world that has ended, as finished lines. */
void bars_end_world(struct bars *b, uint32_t world);

/* Appends the text that draws the bars on at most ROWS erased rows, from the cursor's row down.
 * The text leaves the cursor where it was. So erasing the screen from the cursor down removes the
 * bars and nothing else, even if another process has written to the terminal since. */
void bars_draw(struct bars *b, unsigned rows, struct buf *out);
