#include "ship/protocol.h"

void ship_step_encode(const struct ship_step *step, struct buf *out)
{
    buf_u8(out, step->kind);
    buf_u64(out, step->number);
    buf_bytes(out, step->bytes);
}

/* Whether PATH is relative and has no "..". No symbolic link is ever shipped, so such a path cannot
 * lead out of the directory. */
static bool stays_inside(struct span path)
{
    bool safe = path.len > 0 && !span_has(path, '\0');

    while (safe && path.len) {
        struct span part = span_cut(&path, '/');

        safe = part.len > 0 && !span_is(part, "..");
    }
    return safe;
}

struct ship_step ship_step_decode(struct reader *r)
{
    struct ship_step step;

    step.kind = reader_u8(r);
    step.number = reader_u64(r);
    step.bytes = reader_bytes(r);
    reader_require(r, step.kind <= SHIP_END);
    if (step.kind == SHIP_DIRECTORY || step.kind == SHIP_FILE || step.kind == SHIP_MODE)
        reader_require(r, stays_inside(step.bytes));
    return step;
}
