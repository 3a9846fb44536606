/* The callbacks that the wire-up service (pmi/pmi.h) needs from the daemon, and the phases that it
 * reports for a rank. */
#pragma once

#include "tree/message.h"

enum pmi_phase {
    PHASE_ABSENT, /* the rank has not initialised PMI or PMIx */
    PHASE_JOINED,
    PHASE_FENCE,   /* joined, and waits in a fence */
    PHASE_WAITING, /* joined, and waits for a value or a spawn */
    PHASE_FINALIZED,
    PHASE_COUNT,
};

/* Only SEND may call back into the service, and only to deliver the release of a fence. */
struct pmi_ops {
    void (*output)(void *handle); /* the client with HANDLE has new bytes to send */
    void (*send)(void *ctx, const struct message *m);
    void (*print)(void *ctx, uint32_t world, uint32_t rank, struct span text);
    const char *(*tmpdir)(void *ctx, uint32_t world); /* a private directory, or NULL */

    /* The rest may be NULL. */
    /* Is shown each value that a rank puts. */
    void (*put)(void *ctx, uint32_t world, struct span value);
    /* Appends a bound rank's PMIx locality string and list of CPUs. Returns false if the rank is
     * not bound. */
    bool (*locality)(void *ctx, uint32_t world, uint32_t local_rank, struct buf *locality,
                     struct buf *cpus);
    const char *(*hwloc_xml)(void *ctx, uint32_t world); /* the host's topology, or NULL */
    /* A clock and an alarm, in milliseconds. Without them, no request times out. */
    uint64_t (*now)(void *ctx);
    /* Arranges a call of pmi_expire at the time AT, replacing any earlier alarm. */
    void (*set_alarm)(void *ctx, uint64_t at);
};
