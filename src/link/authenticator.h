/* Accepts calls on a TCP port and runs their handshakes. Callers that have yet to authenticate are
 * bounded in number, and each has a short deadline. At the bound, a new caller displaces the oldest
 * that has sent nothing valid, so idle connections cannot keep a real peer out. */
#pragma once

#include "link/link.h"

/* No callback may free the authenticator. */
struct authenticator_ops {
    /* Makes the codec for a new caller. */
    struct codec *(*codec)(void *ctx);
    /* A caller has authenticated. LINK is detached, and the callback owns it from now on. FRAME is
     * the first frame that the caller sent. */
    void (*admit)(void *ctx, struct link *link, struct span frame);
    /* A caller failed to authenticate. May be NULL. */
    void (*refused)(void *ctx, const struct address *from, const struct error *why);
    /* A call could not be accepted for lack of descriptors or memory. May be NULL. */
    void (*starved)(void *ctx, int errnum);
};

/* Takes ownership of the socket LISTENER. EXPECTED is how many real peers may call at once. */
struct authenticator *authenticator_new_take(struct loop *loop, int listener, size_t expected,
                                             const struct authenticator_ops *ops, void *ctx);
void authenticator_free(struct authenticator *auth);

/* Adds a caller that is connected by a pair of pipes, and takes ownership of both descriptors.
 * EARLY holds the bytes that were already read from INPUT. */
void authenticator_add_take(struct authenticator *auth, int input, int output, struct span early);
/* Resumes the handshakes whose key lookup answered LOOKUP_LATER. */
void authenticator_retry_keys(struct authenticator *auth);
