/* The CPUs that this process may use, and how they are grouped. */
#pragma once

#include "placement/binding.h"
#include "rank/cpus.h"

struct cpu {
    uint32_t id;
    uint32_t numa_id;            /* the kernel's number */
    uint32_t place[LEVEL_COUNT]; /* which core, socket and so on, counting from 0 */
};

struct topology {
    struct cpu *cpus; /* those of one place lie together, at every level */
    size_t count;
    uint32_t places[LEVEL_COUNT];
    bool missing[LEVEL_COUNT]; /* a cache that the kernel does not list; a core or socket stands in
                                */
};

/* ROOT is "", or a directory that holds a saved sys. Where that is missing, each CPU is a core. */
void topology_read(struct topology *t, const char *root, const struct cpus *allowed);
/* The same, as if one socket, NUMA node and cache held all the cores. */
void topology_read_cores(struct topology *t, const char *root, const struct cpus *allowed);
/* The part of FROM that is among KEEP, numbered anew. */
void topology_restrict(struct topology *t, const struct topology *from, const struct cpus *keep);
void topology_fini(struct topology *t);

/* The CPUs that this process may use; or those of the process that saved ROOT. */
void topology_allowed(const char *root, struct cpus *set);

/* PMIx's locality string (pmix.locstr) for a rank that is bound to CPUS, as PRRTE writes it:
 * "SK0:L31:L24-5:L14-5:CR4-5:HT8-11:NM0". Strings compare only if they come from one T. PRRTE gives
 * an unbound rank none. cpus_format gives the list for pmix.cpuset. */
void topology_locality(const struct topology *t, const struct cpus *cpus, struct buf *out);

/* How many CPUs' worth of time the cgroup grants, rounded up; UINT32_MAX if there is no quota. */
uint32_t cpu_quota(const char *root);
