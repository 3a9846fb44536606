/* Works out each rank's share of its host: CPUs, memory and GPUs. A share is always within what
 * this process itself may use. */
#pragma once

#include "base/table.h"
#include "rank/gpus.h"
#include "rank/layout.h"
#include "rank/memory.h"

/* The shares of one world's ranks on this host. The struct points into itself, so it must not be
 * moved or copied. */
struct host_affinity {
    const struct binding *binding;
    uint32_t ranks;
    struct topology granted;  /* all the CPUs that this process may use */
    struct topology topology; /* GRANTED, less the CPUs that the binding leaves out */
    struct topology free;     /* TOPOLOGY, less the CPUs that other worlds hold */
    struct slot *slots;       /* by local rank */
    uint32_t first_list;      /* the index of local rank 0 in the binding's per-rank lists */
    struct gpus gpus;         /* in the order in which ranks take them */
    uint32_t *shared_gpus;    /* by local rank: an index into GPUS; NULL unless ranks share GPUs */
};

struct affinity {
    bool bound;
    struct cpus cpus;
    struct memory_binding memory;
};

/* The CPUs and GPUs that the ranks of other worlds hold. A zeroed struct holds none. */
struct taken {
    struct cpus cpus;
    struct table gpus; /* by name: a uint32_t, how many ranks use it */
    uint32_t ranks;
};

/* Reads as much of the host's topology as BINDING needs, which is often nothing, and deals out the
 * shares. PINNED says that a rank file is in use. S needs host_affinity_fini even after a
 * failure. */
bool host_affinity_init(struct host_affinity *s, const char *root, const struct cpus *allowed,
                        const struct binding *binding, bool pinned, uint32_t ranks,
                        const struct strv *env, struct error *err);
void host_affinity_fini(struct host_affinity *s);

/* Whether ranks get CPUs or GPUs of their own. */
bool host_affinity_holds_any(const struct host_affinity *s);
/* Deals the shares again, starting with the CPUs and GPUs that are not TAKEN. Returns false if some
 * rank must still share a CPU or GPU with another world. */
bool host_affinity_avoid(struct host_affinity *s, const struct taken *taken);
/* Adds the share of one rank of S to TAKEN. */
void taken_add(struct taken *taken, const struct host_affinity *s, uint32_t local_rank,
               const char *pin);
void taken_fini(struct taken *taken);

/* The index in S's GPUs of the rank's first. Its others follow that one. */
size_t affinity_first_gpu(const struct host_affinity *s, uint32_t local_rank);
/* Sets OWN to the CPUs and memory policy of LOCAL_RANK. PIN is NULL, or the rank's cores from a
 * rank file: "0-3" or "SOCKET:0-1". ENV, if given, gets the names of the rank's GPUs and network
 * card. Calls may come in any order, and may be repeated. */
bool affinity_assign(const struct host_affinity *s, uint32_t local_rank, const char *pin,
                     struct affinity *own, struct strv *env, struct error *err);
/* Appends words such as "is bound to CPUs 0-3, with GPU 1". */
void affinity_describe(const struct host_affinity *s, const struct affinity *own,
                       const struct strv *env, struct buf *out);

/* Returns false, with a warning in WHY, if ranks get fewer CPUs than they need, or other CPUs than
 * the user probably meant. PINS is NULL, or has each local rank's cores from the rank file. */
bool host_affinity_check(const struct host_affinity *s, const char *const *pins, struct error *why);
