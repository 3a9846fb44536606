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

/* An environment that serves one rank after another. */
struct rank_env {
    struct strv env;
    uint64_t numbered; /* the variables that each rank gets on top of ENV, as bits */
};

/* Call once ENV is otherwise complete. WIRED is for muster's own ranks, and adds the variables of
 * PMI, PMIx and Slurm. Generic names such as RANK are left alone if the user has set them with -x.
 */
void rank_env_prepare(struct rank_env *e, const uint32_t facts[FACT_COUNT], bool wired);
/* One rank's whole environment. It takes the place of whatever ROOM held. */
char **rank_env_pack(const struct rank_env *e, const uint32_t facts[FACT_COUNT], struct buf *room);

void env_set_number(struct strv *env, const char *name, uint32_t value);
/* Where PyTorch's ranks meet, unless the user has said. An empty value says nothing. */
void env_default_master(struct strv *env, const char *address, uint16_t port);
/* ARGV with torchrun's ${local_rank} filled in. It takes the place of whatever ROOM held. */
char **rank_arguments(const struct strv *argv, uint32_t local_rank, struct buf *room);
