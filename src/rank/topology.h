/* Reads from sysfs how the CPUs that this process may use are grouped into cores, caches, NUMA
 * nodes and sockets. Each such kind of group is a level, and each group is a place. */
#pragma once

#include "placement/binding.h"
#include "rank/cpus.h"

struct cpu {
    uint32_t id;
    uint32_t numa_id;            /* the kernel's number for the CPU's NUMA node */
    uint32_t place[LEVEL_COUNT]; /* which core, socket and so on, counting from 0 */
};

struct topology {
    struct cpu *cpus; /* sorted so that the CPUs of each place are consecutive */
    size_t count;
    uint32_t places[LEVEL_COUNT];
    /* True for a level of cache that the kernel does not list. The core then stands in for L1 or
     * L2, and the socket for L3. */
    bool missing[LEVEL_COUNT];
};

/* Reads the topology of the ALLOWED CPUs. ROOT is "", or a directory that holds a saved copy of a
 * host's /sys. If sysfs says nothing about a CPU, the CPU counts as a core of its own. */
void topology_read(struct topology *t, const char *root, const struct cpus *allowed);
/* Like topology_read, but reads only the cores, and puts them all in one socket, NUMA node and
 * cache. */
void topology_read_cores(struct topology *t, const char *root, const struct cpus *allowed);
/* Sets T to the CPUs of FROM that are in KEEP, with the places numbered again from 0. */
void topology_restrict(struct topology *t, const struct topology *from, const struct cpus *keep);
void topology_fini(struct topology *t);

/* Sets SET to the CPUs that this process may use. For a saved ROOT, these are the CPUs of the
 * process that saved it. */
void topology_allowed(const char *root, struct cpus *set);

/* Appends PMIx's locality string (pmix.locstr) for a rank that is bound to CPUS, as PRRTE writes
 * it: "SK0:L31:L24-5:L14-5:CR4-5:HT8-11:NM0". Two strings are comparable only if they come from the
 * same T. PRRTE gives an unbound rank no such string. For pmix.cpuset, use cpus_format. */
void topology_locality(const struct topology *t, const struct cpus *cpus, struct buf *out);

/* How many CPUs' worth of time the cgroup grants, rounded up; UINT32_MAX if there is no quota. */
uint32_t cpu_quota(const char *root);
