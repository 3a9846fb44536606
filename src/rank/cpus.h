/* A set of CPUs, or of NUMA nodes, by the kernel's numbers. */
#pragma once

#include <sched.h>

#include "base/buf.h"
#include "placement/limits.h"

struct cpus {
    cpu_set_t words[MAX_CPUS / CPU_SETSIZE];
};

bool cpus_has(const struct cpus *set, uint32_t cpu);
void cpus_add(struct cpus *set, uint32_t cpu);
void cpus_remove_all(struct cpus *set, const struct cpus *other);
uint32_t cpus_count(const struct cpus *set);
/* Parses a list such as "0-3,8" or "0-3+8", or a mask such as "0x10f". */
bool cpus_parse(struct span list, struct cpus *set);
void cpus_format(const struct cpus *set, struct buf *out);
void cpus_allowed(struct cpus *set);
