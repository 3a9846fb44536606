/* Calls a muster that listens on a known port of a named host, under a deadline. */
#pragma once

#include "link/dial.h"

/* ANSWERED, FAILED or RESOLVED may free the call. */
struct call_ops {
    struct dial_ops dial;
    /* Optional. Sees the addresses first; false if it has freed the call. */
    bool (*resolved)(void *ctx, const struct addresses *addresses);
};

struct call *call_new(struct loop *loop, const char *name, uint16_t port, struct span greeting,
                      uint32_t patience_ms, const struct call_ops *ops, void *ctx);
void call_free(struct call *call);
