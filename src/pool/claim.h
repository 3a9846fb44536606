/* Where a job fits among a pool's slots. This module makes no system call. */
#pragma once

#include "pool/demand.h"
#include "pool/slots.h"

/* A demand, as it applies to the hosts that the pool has now. */
struct claim {
    const struct demand *demand;
    uint32_t ranks;
    bool shares_cpus;      /* the job's ranks may share CPUs, on a host whose CPUs are all free */
    bool takes_any_host;   /* it cannot do without the hosts that are avoided or shunned */
    struct portions named; /* the demand's hosts, in its order */

    /* The owner may set these before slots_admit. */
    bool is_launch; /* inside a task, which runs on the host HOME */
    bool shuns;     /* the job has failed on the host SHUNNED, and prefers any other */
    uint32_t home, shunned;
};

/* Turns demand D into claim C. False, with the sizes in ERR, if the job would not fit even in the
 * idle pool. C must be zeroed or come from an earlier call. C borrows D, and needs claim_fini even
 * after a failure. */
bool slots_admit(const struct slots *s, const struct demand *d, struct claim *c, struct error *err);
void claim_fini(struct claim *c);
/* Whether the job would fit in the idle pool without HOST. */
bool slots_can_spare(const struct slots *s, const struct claim *c, uint32_t host);

/* Takes what C needs into OUT, which must be empty, using as few hosts as possible. False if that
 * much is not free. */
bool slots_take(struct slots *s, const struct claim *c, struct portions *out);
/* Takes, on every host, as much of what is free as C could use there, and adds it to OUT. */
void slots_reserve(struct slots *s, const struct claim *c, struct portions *out);
