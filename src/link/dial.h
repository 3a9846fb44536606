/* Calls all the addresses of one peer at once, and keeps the link on which it answers. */
#pragma once

#include "link/link.h"

/* ANSWERED and FAILED may free the dial. */
struct dial_ops {
    struct codec *(*codec)(void *ctx);
    /* LINK is detached, and now the callee's. FRAME is the peer's first. */
    void (*answered)(void *ctx, struct link *link, struct span frame);
    /* Every route has failed. REFUSED says that calling again will not help. */
    void (*failed)(void *ctx, const struct error *why, bool refused);
};

/* GREETING is our first frame. No callback runs before this returns. */
struct dial *dial_new(struct loop *loop, const struct addresses *to, uint16_t port,
                      struct span greeting, const struct dial_ops *ops, void *ctx);
void dial_free(struct dial *dial);

/* Tries a pair of pipes as well. */
void dial_add_take(struct dial *dial, int input, int output);
/* Sorts the addresses by whether TCP got through, so far. */
void dial_results(const struct dial *dial, struct addresses *reached, struct addresses *unreached);
