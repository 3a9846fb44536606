/* Implements --fold for one stream. It holds the ranks' lines for a moment, and then passes each
 * line on once, tagged with all the ranks that printed it. Each rank's lines keep their order. */
#pragma once

#include "base/buf.h"
#include "base/loop.h"
#include "console/rank_text.h"

/* The owner sets LOOP, NEXT and CTX, and leaves the other fields zero. */
struct fold {
    struct loop *loop;
    rank_text_taker *next;
    void *ctx;

    struct fold_rank **ranks; /* those whose text is held; they are all of one world */
    size_t count;
    struct table by_rank;
    struct rank_text first; /* the first piece that is held, without its spans */
    struct buf tag;         /* starts with that piece's timestamp */
    size_t cost;            /* roughly, the memory that the held text will take to fold */
    uint64_t due_ms;
    uint32_t shared_lines; /* counts the lines that were passed on for several ranks */
    struct timer timer;
};

void fold_take(struct fold *f, const struct rank_text *piece);
void fold_release(struct fold *f); /* passes on all that is held */
