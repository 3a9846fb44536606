/* Calls all the addresses of one peer at once, and keeps the link on which it answers. */
#pragma once

#include "link/link.h"

/* ANSWERED and FAILED may free the dial. */
struct dial_ops {
    struct codec *(*codec)(void *ctx);
    /* The callee now owns LINK, which is detached from the loop. FRAME is the peer's first frame.
     */
    void (*answered)(void *ctx, struct link *link, struct span frame);
    /* Every route has failed. REFUSED says that calling again will not help. */
    void (*failed)(void *ctx, const struct error *why, bool refused);
};

/* GREETING is the first frame to send. No callback runs before this returns. */
struct dial *dial_new(struct loop *loop, const struct addresses *to, uint16_t port,
                      struct span greeting, const struct dial_ops *ops, void *ctx);
void dial_free(struct dial *dial);

/* Also tries to reach the peer over a pair of pipes, such as an agent's. The dial closes them. */
void dial_add_take(struct dial *dial, int input, int output);
/* Adds each address to REACHED or UNREACHED, by whether TCP has connected to it so far. */
void dial_results(const struct dial *dial, struct addresses *reached, struct addresses *unreached);
