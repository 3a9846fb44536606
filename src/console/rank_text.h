/* A piece of one rank's output on its way to the console. It passes through console/bars and then
 * console/fold, either of which may hold it back. */
#pragma once

#include "base/span.h"

struct rank_text {
    uint64_t source;      /* the world's id in the high half, and the rank in the low half */
    uint32_t world_index; /* the world's number as users see it */
    bool is_stderr;
    bool folds;           /* --fold applies */
    bool needs_newline;   /* TEXT ends in mid-line, and another rank must not continue that line */
    uint8_t stamp_length; /* of the timestamp that starts PREFIX, or 0 */
    struct span prefix, text;
};

typedef void rank_text_taker(void *ctx, const struct rank_text *piece);
