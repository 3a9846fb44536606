/* Encodes shipped files as a sequence of steps. Each link of the tree already authenticates its own
 * frames. The tag in the last step, a Poly1305 of all the steps between the first and the last,
 * also proves that each host wrote exactly what the launcher read. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum ship_step_kind {
    SHIP_BEGIN,     /* NUMBER is the total size of the files; BYTES is the key for the tag */
    SHIP_DIRECTORY, /* BYTES is a path */
    SHIP_FILE, /* BYTES is a path and NUMBER a mode; SHIP_DATA steps with the contents follow */
    SHIP_DATA,
    SHIP_MODE, /* sets the mode NUMBER on the directory BYTES, once it has been filled */
    SHIP_END,  /* BYTES is the tag */
};

struct ship_step {
    enum ship_step_kind kind;
    uint64_t number;
    struct span bytes;
};

void ship_step_encode(const struct ship_step *step, struct buf *out);
/* Marks R as failed if the step's path could lead out of the shipped directory. */
struct ship_step ship_step_decode(struct reader *r);
