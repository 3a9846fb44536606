/* One rank's share of its host: CPUs, memory and GPUs, always within what this process was given.
 */
#pragma once

#include "base/table.h"
#include "rank/gpus.h"
#include "rank/layout.h"
#include "rank/memory.h"

/* The shares of one world's ranks on this host. It points into itself, so it must not move. */
struct host_affinity {
    const struct binding *binding;
    uint32_t ranks;
    struct topology granted;  /* all that this process may use */
    struct topology topology; /* what the binding keeps of that */
    struct topology free;     /* and what other worlds leave of that */
    struct slot *slots;       /* by local rank */
    uint32_t first_list;      /* which of the binding's lists the first rank takes */
    struct gpus gpus;         /* in the order in which ranks take them */
};

struct affinity {
    bool bound;
    struct cpus cpus;
    struct memory_binding memory;
};

/* What ranks of other worlds hold. All zeros is nothing. */
struct taken {
    struct cpus cpus;
    struct table gpus; /* by name */
    uint32_t ranks;
};

/* Reads as much of the host as BINDING needs, which is mostly nothing. PINNED says that a rank file
 * is in use. S needs host_affinity_fini even after a failure. */
bool host_affinity_init(struct host_affinity *s, const char *root, const struct cpus *allowed,
                        const struct binding *binding, bool pinned, uint32_t ranks,
                        const struct strv *env, struct error *err);
void host_affinity_fini(struct host_affinity *s);

/* Whether ranks get CPUs or GPUs of their own. */
bool host_affinity_holds_any(const struct host_affinity *s);
/* Deals the shares again, free CPUs and GPUs first. False if some rank must still share one. */
bool host_affinity_avoid(struct host_affinity *s, const struct taken *taken);
/* Adds the share of one rank of S. */
void taken_add(struct taken *taken, const struct host_affinity *s, uint32_t local_rank,
               const char *pin);
void taken_fini(struct taken *taken);

/* PIN is NULL, or a rank file's cores: "0-3" or "SOCKET:0-1". ENV, if given, gets the names of the
 * rank's GPUs and network card. Ranks may be asked for in any order, and again. */
bool affinity_assign(const struct host_affinity *s, uint32_t local_rank, const char *pin,
                     struct affinity *own, struct strv *env, struct error *err);
/* "is bound to CPUs 0-3, with GPU 1". */
void affinity_describe(const struct host_affinity *s, const struct affinity *own,
                       const struct strv *env, struct buf *out);

/* False, with a warning in WHY, if ranks have fewer CPUs than they need, or not those meant. PINS
 * is NULL, or has each local rank's. */
bool host_affinity_check(const struct host_affinity *s, const char *const *pins, struct error *why);
