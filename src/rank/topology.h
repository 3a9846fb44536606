/* The CPUs that this process may use, and how they are grouped. */
#pragma once

#include <sched.h>

#include "job/binding.h"

enum { MAX_CPUS = 8192 };

struct cpus {
    cpu_set_t words[MAX_CPUS / CPU_SETSIZE];
};

bool cpus_has(const struct cpus *set, uint32_t cpu);
void cpus_add(struct cpus *set, uint32_t cpu);
uint32_t cpus_count(const struct cpus *set);
bool cpus_parse(struct span list, struct cpus *set); /* "0-3,8", or with '+' for the commas */
void cpus_format(const struct cpus *set, struct buf *out);
void cpus_allowed(struct cpus *set);

struct cpu {
    uint32_t id;
    uint32_t numa_id;            /* the kernel's number */
    uint32_t place[LEVEL_COUNT]; /* which core, socket and so on, counting from 0 */
};

struct topology {
    struct cpu *cpus; /* neighbours together */
    size_t count;
    uint32_t places[LEVEL_COUNT];
};

/* ROOT is "", or a directory that holds a saved sys. Where that is missing, each CPU is a core. */
void topology_read(struct topology *t, const char *root, const struct cpus *allowed);
void topology_fini(struct topology *t);

/* How many CPUs' worth of time the cgroup grants, rounded up; UINT32_MAX if there is no quota. */
uint32_t cpu_quota(const char *root);
