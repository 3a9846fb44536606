/* Chooses and sets the NUMA nodes that a rank's memory comes from. */
#pragma once

#include "rank/topology.h"

struct memory_binding {
    enum memory_policy policy;
    struct cpus nodes; /* empty means all nodes */
};

/* Sets M to the memory binding of a rank that runs on CPUS of T. */
bool memory_choose(struct memory_binding *m, const struct binding *b, uint32_t local_rank,
                   const struct topology *t, const struct cpus *cpus, struct error *err);
/* Appends text such as "bind:0-1". */
void memory_describe(const struct memory_binding *m, struct buf *out);

/* A thread's memory policy in the kernel's form. The policy is inherited across fork and exec. */
struct thread_memory {
    int mode;
    struct cpus nodes;
};

/* Applies M to the calling thread, and saves the old policy in BEFORE. On failure, returns false
 * with errno set. */
bool memory_apply(const struct memory_binding *m, struct thread_memory *before);
void memory_restore(const struct thread_memory *before);
