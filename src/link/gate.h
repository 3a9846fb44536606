/* A listening port, and the callers who have yet to authenticate on it. Each of them gets a short
 * deadline and one of a bounded number of places. When those are full a newcomer displaces the
 * oldest that has said nothing sensible, so idle strangers cannot keep a real peer out. */
#pragma once

#include "link/link.h"

struct gate_ops {
    struct codec *(*codec)(void *ctx);
    /* LINK is detached, and now the callee's. FRAME is its first. Must not free the gate. */
    void (*admit)(void *ctx, struct link *link, struct span frame);
    /* A caller failed to authenticate. May be NULL. */
    void (*turned_away)(void *ctx, const struct address *from, const struct error *why);
    /* There was no descriptor for a caller. May be NULL. */
    void (*starved)(void *ctx, int errnum);
};

/* Takes LISTENER. EXPECTED real callers may come at once. */
struct gate *gate_new_take(struct loop *loop, int listener, size_t expected,
                           const struct gate_ops *ops, void *ctx);
void gate_free(struct gate *gate);

/* A caller that comes over a pair of pipes, of which EARLY has been read already. */
void gate_add_take(struct gate *gate, int input, int output, struct span early);
/* Has the callers whose keys were LOOKUP_LATER try again. */
void gate_poke(struct gate *gate);
