/* The variables that tell a process which rank it is, in every launcher's spelling. */
#pragma once

#include "base/strv.h"

enum rank_fact {
    FACT_RANK,
    FACT_SIZE,
    FACT_LOCAL_RANK,
    FACT_LOCAL_SIZE,
    FACT_NODE_RANK,
    FACT_NODES,
    FACT_COUNT,
};

#define FACT_UNKNOWN UINT32_MAX

/* An environment that serves one rank after another, at a cost that does not grow with it. */
struct rank_env {
    struct strv env;
    size_t slots[40]; /* where each variable is, plus one; 0 if it is not ours to set */
};

/* Call once ENV is otherwise complete. WIRED is for muster's own ranks, and adds the variables of
 * PMI, PMIx and Slurm. Generic names such as RANK are left alone if the user has set them with -x.
 */
void rank_env_prepare(struct rank_env *e, const uint32_t facts[FACT_COUNT], bool wired);
void rank_env_fill(struct rank_env *e, const uint32_t facts[FACT_COUNT]);

void env_set_number(struct strv *env, const char *name, uint32_t value);
/* Where PyTorch's ranks meet, unless the user has said. An empty value says nothing. */
void env_default_master(struct strv *env, const char *address, uint16_t port);
/* ARGV with torchrun's ${local_rank} filled in. It takes the place of whatever ROOM held. */
char **rank_arguments(const struct strv *argv, uint32_t local_rank, struct buf *room);
