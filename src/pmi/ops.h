/* What the wire-up service needs of the daemon, and what it can say of a rank. */
#pragma once

#include "tree/message.h"

enum pmi_phase {
    PHASE_ABSENT, /* it has not spoken */
    PHASE_JOINED,
    PHASE_FENCE,   /* joined, and waits in a fence */
    PHASE_WAITING, /* joined, and waits for a value or a spawn */
    PHASE_FINALIZED,
    PHASE_COUNT,
};

/* Only SEND may call back into the service, and only to deliver the release of a fence. */
struct pmi_ops {
    void (*output)(void *handle); /* that client has something new to send */
    void (*send)(void *ctx, const struct message *m);
    void (*print)(void *ctx, uint32_t world, uint32_t rank, struct span text);
    const char *(*tmpdir)(void *ctx, uint32_t world);          /* a private directory, or NULL */
    void (*put)(void *ctx, uint32_t world, struct span value); /* optional: sees each rank's puts */
};
