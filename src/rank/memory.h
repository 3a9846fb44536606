/* Which NUMA nodes a rank's memory comes from. */
#pragma once

#include "rank/topology.h"

struct memory_binding {
    enum memory_policy policy;
    struct cpus nodes; /* none for all */
};

/* For a rank that runs on CPUS of T. */
bool memory_choose(struct memory_binding *m, const struct binding *b, uint32_t local_rank,
                   const struct topology *t, const struct cpus *cpus, struct error *err);
void memory_describe(const struct memory_binding *m, struct buf *out); /* "bind:0-1" */

/* The kernel's form of a thread's policy, which its children and exec inherit. */
struct thread_memory {
    int mode;
    struct cpus nodes;
};

/* Gives this thread M, and keeps what it had in BEFORE. False with errno. */
bool memory_apply(const struct memory_binding *m, struct thread_memory *before);
void memory_restore(const struct thread_memory *before);
