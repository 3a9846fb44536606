#include "rank/variables.h"

#include <string.h>

#include "base/env.h"
#include "base/template.h"

enum kind {
    OURS,    /* always set */
    MPI,     /* an MPI launcher's; torchrun's ranks get none of these, nor of the next two kinds */
    WIRING,  /* only the launcher that serves PMI and PMIx may set it */
    PORT,    /* as WIRING, and only beside PMI_PORT */
    GENERIC, /* torchrun's, which the user may override */
    SLURM,   /* as GENERIC, but only in a Slurm job, and not in place of srun's */
};

static const struct variable {
    char name[28];
    enum rank_fact fact;
    enum kind kind;
} variables[] = {
    {"MUSTER_RANK", FACT_RANK, OURS},
    {"MUSTER_SIZE", FACT_SIZE, OURS},
    {"MUSTER_LOCAL_RANK", FACT_LOCAL_RANK, OURS},
    {"MUSTER_LOCAL_SIZE", FACT_LOCAL_SIZE, OURS},
    {"MUSTER_NODE_RANK", FACT_NODE_RANK, OURS},
    {"MUSTER_NODES", FACT_NODES, OURS},
    {"OMPI_COMM_WORLD_RANK", FACT_RANK, MPI},
    {"OMPI_COMM_WORLD_SIZE", FACT_SIZE, MPI},
    {"OMPI_COMM_WORLD_LOCAL_RANK", FACT_LOCAL_RANK, MPI},
    {"OMPI_COMM_WORLD_NODE_RANK", FACT_LOCAL_RANK, MPI},
    {"OMPI_COMM_WORLD_LOCAL_SIZE", FACT_LOCAL_SIZE, MPI},
    {"MPI_LOCALRANKID", FACT_LOCAL_RANK, MPI},
    {"MPI_LOCALNRANKS", FACT_LOCAL_SIZE, MPI},
    {"PALS_RANKID", FACT_RANK, MPI},
    {"PALS_LOCAL_RANKID", FACT_LOCAL_RANK, MPI},
    {"PALS_LOCAL_SIZE", FACT_LOCAL_SIZE, MPI},
    {"PALS_NODEID", FACT_NODE_RANK, MPI},
    {"PMI_LOCAL_RANK", FACT_LOCAL_RANK, MPI},
    {"PMI_LOCAL_SIZE", FACT_LOCAL_SIZE, MPI},
    {"PMI_RANK", FACT_RANK, WIRING},
    {"PMI_SIZE", FACT_SIZE, WIRING},
    {"PMI_ID", FACT_RANK, PORT},
    {"PMIX_RANK", FACT_RANK, WIRING},
    {"RANK", FACT_RANK, GENERIC},
    {"WORLD_SIZE", FACT_SIZE, GENERIC},
    {"LOCAL_RANK", FACT_LOCAL_RANK, GENERIC},
    {"LOCAL_WORLD_SIZE", FACT_LOCAL_SIZE, GENERIC},
    {"GROUP_RANK", FACT_NODE_RANK, GENERIC},
    {"GROUP_WORLD_SIZE", FACT_NODES, GENERIC},
    {"ROLE_RANK", FACT_RANK, GENERIC},
    {"ROLE_WORLD_SIZE", FACT_SIZE, GENERIC},
    {"SLURM_PROCID", FACT_RANK, SLURM},
    {"SLURM_LOCALID", FACT_LOCAL_RANK, SLURM},
    {"SLURM_NODEID", FACT_NODE_RANK, SLURM},
    {"SLURM_NTASKS", FACT_SIZE, SLURM},
    {"SLURM_NPROCS", FACT_SIZE, SLURM},
};

_Static_assert(LENGTH(variables) <= 64, "rank_env.numbered has a bit for each");

/* Adds NAME=VALUE and a NUL. A rank has dozens of these, and printf would slow a short task. */
static void add_number_entry(struct buf *out, const char *name, uint32_t value)
{
    buf_puts(out, name);
    buf_u8(out, '=');
    buf_decimal(out, value);
    buf_u8(out, '\0');
}

void env_set_number(struct strv *env, const char *name, uint32_t value)
{
    struct buf entry = {0};

    add_number_entry(&entry, name, value);
    env_put_take(env, entry.memory);
}

void env_default_master(struct strv *env, const char *address, uint16_t port)
{
    const char *given_address = env_get(env, "MASTER_ADDR"),
               *given_port = env_get(env, "MASTER_PORT");

    if (!given_address || !*given_address)
        env_set(env, "MASTER_ADDR", address);
    if (!given_port || !*given_port)
        env_set_number(env, "MASTER_PORT", port);
}

/* muster removes inherited values of RANK and its like, so under muster any that remain were set
 * with -x, and are kept. Under another launcher they can only have been inherited. */
void rank_env_prepare(struct rank_env *e, const uint32_t facts[FACT_COUNT], bool wired)
{
    bool under_muster = wired || env_get(&e->env, "MUSTER_RANK");
    bool has_pmi = wired && !e->without_mpi;
    const bool applies[] = {
        [OURS] = true,      [MPI] = !e->without_mpi,
        [WIRING] = has_pmi, [PORT] = has_pmi && env_get(&e->env, "PMI_PORT"),
        [GENERIC] = true,   [SLURM] = has_pmi && env_get(&e->env, "SLURM_JOB_ID"),
    };

    for (size_t i = 0; i < LENGTH(variables); i++) {
        const struct variable *v = &variables[i];

        if (facts[v->fact] == FACT_UNKNOWN || !applies[v->kind] ||
            (v->kind >= GENERIC && under_muster && env_get(&e->env, v->name)))
            continue;
        env_unset(&e->env, v->name);
        e->numbered |= UINT64_C(1) << i;
    }
}

static char *add_entry(struct buf *room, const char *entry)
{
    char *copy = room->ptr + room->len;

    buf_add(room, (struct span){entry, strlen(entry) + 1});
    return copy;
}

char **rank_env_pack(const struct rank_env *e, const uint32_t facts[FACT_COUNT], const char *extra,
                     struct buf *room)
{
    size_t pointers = (e->env.count + LENGTH(variables) + 2) * sizeof(char *);
    size_t text = LENGTH(variables) * (sizeof variables->name + sizeof "4294967295");

    for (size_t i = 0; e->varies && i < e->env.count; i++)
        text += strlen(e->env.v[i]) + 1;
    buf_clear(room);

    /* The whole size is reserved at once, so that the pointers into ROOM stay valid. */
    char **envp = (char **)buf_reserve(room, pointers + text + (extra ? strlen(extra) + 1 : 0));
    char **next = envp;
    room->len = pointers;
    for (size_t i = 0; i < e->env.count; i++)
        *next++ = e->varies ? add_entry(room, e->env.v[i]) : e->env.v[i];
    if (extra)
        *next++ = add_entry(room, extra);
    for (size_t i = 0; i < LENGTH(variables); i++) {
        if (e->numbered >> i & 1) {
            *next++ = room->ptr + room->len;
            add_number_entry(room, variables[i].name, facts[variables[i].fact]);
        }
    }
    *next = NULL;
    return envp;
}

char **rank_arguments(const struct strv *argv, uint32_t local_rank, struct buf *room)
{
    struct strv values = {0}, expanded = {0};
    struct buf word = {0};

    env_set_number(&values, "local_rank", local_rank);
    strv_add(&expanded, argv->v[0]);
    for (size_t i = 1; i < argv->count; i++, buf_clear(&word)) {
        template_expand(argv->v[i], &values, &word);
        strv_add(&expanded, buf_string(&word));
    }

    char **packed = strv_pack(&expanded, room);
    strv_fini(&values);
    strv_fini(&expanded);
    buf_fini(&word);
    return packed;
}
