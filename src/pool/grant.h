/* What a pool gives a job: a number, and hosts with slots, which the job numbers from 0. */
#pragma once

#include "job/types.h"
#include "pool/claim.h"

struct grant {
    uint32_t number;
    struct pool_terms terms;
    bool has_other_hosts; /* the pool has hosts that a restart could move to */
    struct hosts hosts;
    struct host_info *info; /* by host */
};

/* PORT becomes the job's MASTER_PORT: it is given as the free port of every host. */
struct grant grant_of(uint32_t number, uint16_t port, const struct tree_config *tree,
                      const struct slots *slots, const struct portions *portions);
void grant_encode(const struct grant *g, struct buf *out);
bool grant_decode(struct grant *g, struct span bytes); /* G needs grant_fini either way */
void grant_fini(struct grant *g);
