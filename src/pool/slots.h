/* A pool's slots, CPUs and GPUs: which are free, and where a job fits. It only counts them; each
 * daemon picks the CPUs and GPUs themselves. It makes no system call. */
#pragma once

#include "placement/host_info.h"
#include "pool/demand.h"

struct resources {
    uint32_t slots, cpus, gpus;
};

struct slots {
    struct hosts names;
    struct host_slots {
        struct host_info info;
        struct resources all, free; /* both are zeros once the host is lost */
    } * v;
    size_t count;
    uint64_t all, free;  /* totals of slots, over all hosts */
    uint32_t local_host; /* the launcher's own, or NO_HOST */
};

/* A job's part of one host. */
struct portion {
    uint32_t host, ranks;
    struct resources taken;
};

struct portions {
    struct portion *v;
    size_t count;
};

/* A demand, as it applies to the hosts that the pool has now. */
struct claim {
    const struct demand *demand;
    uint32_t ranks;
    bool shares_cpus;      /* the job's ranks may share CPUs, on a host whose CPUs are all free */
    struct portions named; /* the demand's hosts, in its order */
};

/* INFO has an entry for each of HOSTS. Both are copied. */
void slots_init(struct slots *s, const struct hosts *hosts, const struct host_info *info);
void slots_fini(struct slots *s);
/* Gives the next number to a host whose name is new to the pool. All its slots are free. */
void slots_add_host(struct slots *s, const struct host *host, const struct host_info *info);
void slots_lose(struct slots *s, uint32_t host);

/* Turns demand D into claim C. False, with the sizes in ERR, if the job would not fit even in the
 * idle pool. C must be zeroed or come from an earlier call. C borrows D, and needs claim_fini even
 * after a failure. */
bool slots_admit(const struct slots *s, const struct demand *d, struct claim *c, struct error *err);
void claim_fini(struct claim *c);

/* Takes what C needs into OUT, which must be empty, using as few hosts as possible. False if that
 * much is not free. */
bool slots_take(struct slots *s, const struct claim *c, struct portions *out);
/* Takes, on every host, as much of what is free as C could use there, and adds it to OUT. */
void slots_reserve(struct slots *s, const struct claim *c, struct portions *out);
void slots_give_back(struct slots *s, struct portions *p); /* and empties P */

/* The CPUs that go with one slot. */
uint32_t slots_cpus_each(const struct slots *s, uint32_t host);
