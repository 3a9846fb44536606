/* What the user asked of each host's CPUs and GPUs. rank/affinity.h carries it out. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "placement/mapper.h"

enum level {
    LEVEL_NONE,
    LEVEL_HWTHREAD,
    LEVEL_CORE,
    LEVEL_L1,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_NUMA,
    LEVEL_SOCKET,
    LEVEL_COUNT,
};

enum memory_policy {
    MEMORY_INHERITED,
    MEMORY_FIRST_TOUCH,
    MEMORY_LOCAL, /* only the NUMA nodes of the rank's CPUs */
    MEMORY_BIND,
    MEMORY_PREFERRED,
    MEMORY_INTERLEAVE,
    MEMORY_POLICY_COUNT,
};

struct binding {
    enum level spread;  /* ranks go to each of these in turn; LEVEL_NONE packs them */
    uint32_t stride;    /* how many of those make one place; 0 is 1 */
    uint32_t per_place; /* the K of ppr:K:LEVEL; 0 if not given */
    bool rank_by_place; /* number the ranks of one place together, not in turn */
    enum level bind;
    uint32_t width;    /* CPUs, or whatever BIND is, for each rank; 0 is 1 */
    bool divide;       /* the width is an equal share of the host */
    bool by_number;    /* CPUs go out in the order of the kernel's numbers */
    bool hwthreads;    /* a hardware thread counts as a CPU, rather than a core */
    bool may_overload; /* no warning if ranks share a CPU */
    bool if_they_fit;  /* no binding on a host that has more ranks than CPUs */
    bool report;
    char *cpu_set;      /* NULL, or the CPUs to keep to */
    char *cpu_exclude;  /* NULL, or the CPUs to keep off */
    struct strv lists;  /* CPUs for each local rank in turn, from user:0,2 */
    bool logical;       /* CPU_SET and LISTS count the usable cores from 0, as Open MPI does */
    bool meant_logical; /* no --dialect says how CPU_SET counts */
    uint32_t gpus;
    enum memory_policy memory;
    struct strv memory_nodes; /* for each local rank in turn; none for all nodes */
};

/* Whose rules settle what launchers read differently. */
enum dialect { DIALECT_NONE, DIALECT_OPENMPI, DIALECT_HYDRA, DIALECT_INTEL, DIALECT_MVAPICH };

/* The part of the placement options that only the launcher needs. */
struct mapping {
    struct deal_policy deal;
    enum dialect dialect;
    bool before_openmpi5;    /* with DIALECT_OPENMPI: the defaults of versions 3 and 4 */
    bool dialect_is_implied; /* by the program's library alone */
    bool keeps_own_mapping;  /* --map-by keeps muster's meaning, even in Hydra's dialect */
    bool is_small;           /* the job has at most two ranks */
    bool map_given, rank_given, bind_given, overfill_given;
    bool skip_local;
    bool span;            /* deal to the places of all hosts in turn */
    bool sequential;      /* a rank for each line of the host file */
    bool ordered;         /* a rank for each CPU of the CPU set */
    bool needs_cpus;      /* PE=N: a host is full once its CPUs are given out */
    uint32_t depth;       /* --depth; 0 if not given */
    uint32_t per_host;    /* 0 if not given */
    struct span rankfile; /* from the text that binding_parse_map_by was last given */
};

void binding_fini(struct binding *b);

bool binding_parse_map_by(struct binding *b, struct mapping *m, struct span text,
                          struct error *err);
bool binding_parse_rank_by(struct binding *b, struct mapping *m, struct span text,
                           struct error *err);
bool binding_parse_bind_to(struct binding *b, struct span text, struct error *err);
bool binding_parse_memory(struct binding *b, struct span text, struct error *err);
/* Adds one list of CPUs for each CPU that LIST names, in its order: "4,0-1" gives 4, 0 and 1. */
bool binding_add_each_cpu(struct binding *b, struct span list);

/* Fills in what follows from the options once all are known. */
bool binding_settle(struct binding *b, struct mapping *m, struct error *err);

/* Whether ranks get CPUs of their own, short of a rank file. */
bool binding_binds(const struct binding *b);

void binding_encode(const struct binding *b, struct buf *out);
void binding_decode(struct binding *b, struct reader *r);
