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
    const char *(*tmpdir)(void *ctx, uint32_t world); /* a private directory, or NULL */

    /* The rest may be NULL. */
    void (*put)(void *ctx, uint32_t world, struct span value); /* sees each rank's puts */
    /* PMIx's locality string, and the list of CPUs, of a rank that is bound. False if it is not. */
    bool (*locality)(void *ctx, uint32_t world, uint32_t local_rank, struct buf *locality,
                     struct buf *cpus);
    const char *(*hwloc_xml)(void *ctx, uint32_t world); /* the host's topology, or NULL */
    /* Without these two, no request times out. They count milliseconds. */
    uint64_t (*now)(void *ctx);
    void (*set_alarm)(void *ctx, uint64_t at); /* for pmi_expire, in place of any earlier one */
};
