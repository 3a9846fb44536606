/* Shipped files, as a run of steps.
 *
 * Every link authenticates its own frames. The tag at the end, a Poly1305 of all the steps since
 * the first, shows in addition that each host wrote just what the launcher read. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum ship_step_kind {
    SHIP_BEGIN,     /* NUMBER bytes are to come; BYTES is the key for the tag */
    SHIP_DIRECTORY, /* BYTES is a path */
    SHIP_FILE,      /* a path, and NUMBER is its mode; the data that follows is its contents */
    SHIP_DATA,
    SHIP_MODE, /* a path and a mode: for a directory, once it has been filled */
    SHIP_END,  /* BYTES is the tag */
};

struct ship_step {
    enum ship_step_kind kind;
    uint64_t number;
    struct span bytes;
};

void ship_step_encode(const struct ship_step *step, struct buf *out);
/* Fails on a path that could lead out of the directory that it is opened in. */
struct ship_step ship_step_decode(struct reader *r);
