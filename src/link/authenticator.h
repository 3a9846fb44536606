/* Accepts calls on a TCP port and runs their handshakes. Callers that have yet to authenticate are
 * bounded in number, and each has a short deadline. At the bound, a new caller displaces the oldest
 * that has sent nothing valid, so idle connections cannot keep a real peer out. */
#pragma once

#include "link/link.h"

/* None of these may free the authenticator. */
struct authenticator_ops {
    struct codec *(*codec)(void *ctx);
    /* LINK is detached, and now the callee's. FRAME is its first. */
    void (*admit)(void *ctx, struct link *link, struct span frame);
    /* A caller failed to authenticate. May be NULL. */
    void (*refused)(void *ctx, const struct address *from, const struct error *why);
    /* There was no descriptor for a caller. May be NULL. */
    void (*starved)(void *ctx, int errnum);
};

/* Takes LISTENER. EXPECTED real callers may come at once. */
struct authenticator *authenticator_new_take(struct loop *loop, int listener, size_t expected,
                                             const struct authenticator_ops *ops, void *ctx);
void authenticator_free(struct authenticator *auth);

/* A caller that comes over a pair of pipes, of which EARLY has been read already. */
void authenticator_add_take(struct authenticator *auth, int input, int output, struct span early);
/* Has the callers whose keys were LOOKUP_LATER try again. */
void authenticator_retry_keys(struct authenticator *auth);
