/* One rank's share of its host: CPUs and GPUs, always within those that this process was given. */
#pragma once

#include "rank/gpus.h"
#include "rank/topology.h"

struct host_affinity {
    const struct binding *binding;
    uint32_t ranks; /* on this host */
    struct topology topology;
    struct gpus gpus;
};

struct affinity {
    bool bound;
    struct cpus cpus;
};

/* Reads as much of the host as BINDING needs, which is mostly nothing. PINNED says that a rank file
 * is in use. S needs host_affinity_fini even after a failure. */
bool host_affinity_init(struct host_affinity *s, const char *root, const struct cpus *allowed,
                        const struct binding *binding, bool pinned, uint32_t ranks,
                        const struct strv *env, struct error *err);
void host_affinity_fini(struct host_affinity *s);

/* PIN is NULL, or a rank file's cores: "0-3" or "SOCKET:0-1". Names the rank's GPUs in ENV. */
bool affinity_assign(const struct host_affinity *s, uint32_t local_rank, const char *pin,
                     struct affinity *own, struct strv *env, struct error *err);
/* "is bound to CPUs 0-3, with GPU 1". */
void affinity_describe(const struct host_affinity *s, const struct affinity *own,
                       const struct strv *env, struct buf *out);
