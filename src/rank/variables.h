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

/* The environment that the ranks of one program share. rank_env_pack adds each rank's numbers. */
struct rank_env {
    struct strv env;
    bool varies;       /* entries of ENV are replaced from one rank to the next */
    bool without_mpi;  /* as under torchrun, an MPI library must see no launcher */
    uint64_t numbered; /* a bit for each variable that rank_env_pack adds */
};

/* Chooses which variables to add; call it once ENV is otherwise complete. WIRED is true for ranks
 * that a daemon starts, which also get the variables of PMI, PMIx and Slurm. Generic names such as
 * RANK are left alone if the user has set them with -x. */
void rank_env_prepare(struct rank_env *e, const uint32_t facts[FACT_COUNT], bool wired);
/* Returns one rank's whole environment, which is built in ROOM over whatever ROOM held. EXTRA is
 * NULL or one more entry, whose name ENV lacks. Unless ENV varies, the result borrows its entries.
 */
char **rank_env_pack(const struct rank_env *e, const uint32_t facts[FACT_COUNT], const char *extra,
                     struct buf *room);

void env_set_number(struct strv *env, const char *name, uint32_t value);
/* Sets MASTER_ADDR and MASTER_PORT, where PyTorch's ranks meet, if they are unset or empty. */
void env_default_master(struct strv *env, const char *address, uint16_t port);
/* Returns ARGV with torchrun's ${local_rank} filled in, built in ROOM over whatever ROOM held. */
char **rank_arguments(const struct strv *argv, uint32_t local_rank, struct buf *room);
