/* Resolves a host's name and connects to the muster that listens on a known port there, under a
 * deadline. */
#pragma once

#include "link/dial.h"

/* The callbacks dial.answered, dial.failed and resolved may free the call. */
struct call_ops {
    struct dial_ops dial;
    /* Optional. Receives the host's addresses before any is dialled. Returns false if it has freed
     * the call. */
    bool (*resolved)(void *ctx, const struct addresses *addresses);
    /* In a Pod, a name that does not resolve is looked up again until the deadline. */
    bool awaits_name;
};

/* GREETING is the first frame to send. A PATIENCE_MS of 0 means no deadline. */
struct call *call_new(struct loop *loop, const char *name, uint16_t port, struct span greeting,
                      uint32_t patience_ms, const struct call_ops *ops, void *ctx);
void call_free(struct call *call);
