/* The options that map ranks to hosts and bind them to CPUs, memory and GPUs: --map-by, --rank-by,
 * --bind-to and their kin. This module parses them; rank/affinity.h applies them on each host. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "placement/mapper.h"

/* The kinds of hardware object in a host. A place is one object of a level, such as one socket. */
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
    enum level spread;  /* ranks go to each place of this level in turn; LEVEL_NONE packs them */
    uint32_t stride;    /* how many objects of level SPREAD count as one place; 0 means 1 */
    uint32_t per_place; /* the K of ppr:K:LEVEL; 0 if not given */
    bool rank_by_place; /* number the ranks of one place together, not in turn */
    enum level bind;    /* the level of the objects that each rank is bound to */
    uint32_t width;     /* how many objects of level BIND each rank gets; 0 means 1 */
    bool divide;        /* in place of WIDTH, each rank gets an equal share of the host */
    bool by_number;     /* CPUs are assigned in the order of the kernel's CPU numbers */
    bool hwthreads;     /* a hardware thread counts as a CPU, rather than a core */
    bool may_overload;  /* no warning if ranks share a CPU */
    bool if_they_fit;   /* no binding on a host that has more ranks than CPUs */
    bool report;
    char *cpu_set;        /* the CPUs that ranks may use, or NULL for all */
    char *cpu_exclude;    /* the CPUs that ranks must not use, or NULL */
    struct strv lists;    /* CPUs for each local rank in turn, from user:0,2 */
    bool logical;         /* CPU_SET and LISTS count the usable cores from 0, as Open MPI does */
    bool meant_logical;   /* CPU_SET may be meant as logical numbers, but no --dialect says so */
    uint32_t gpus;        /* how many GPUs each rank gets */
    uint32_t gpu_sharers; /* 0, or how many ranks may share a GPU; GPUS is then 1 */
    enum memory_policy memory;
    struct strv memory_nodes; /* the NUMA nodes of each local rank in turn; empty for all */
};

/* The launcher whose rules apply to the options that launchers interpret differently. */
enum dialect { DIALECT_NONE, DIALECT_OPENMPI, DIALECT_HYDRA, DIALECT_INTEL, DIALECT_MVAPICH };

/* The part of the placement options that only the launcher needs. */
struct mapping {
    struct deal_policy deal;
    enum dialect dialect;
    bool before_openmpi5;    /* with DIALECT_OPENMPI: the defaults of versions 3 and 4 */
    bool dialect_is_implied; /* the dialect was inferred only from the program's MPI library */
    bool keeps_own_mapping;  /* --map-by keeps muster's meaning, even in Hydra's dialect */
    bool is_small;           /* the job has at most two ranks */
    bool map_given, rank_given, bind_given, overfill_given;
    bool skip_local;
    bool span;            /* :SPAN, which deals ranks to the places of all hosts in turn */
    bool sequential;      /* a rank for each line of the host file */
    bool ordered;         /* a rank for each CPU of the CPU set */
    bool needs_cpus;      /* PE=N: a host is full once its CPUs are given out */
    uint32_t depth;       /* --depth; 0 if not given */
    uint32_t per_host;    /* ranks on each host; 0 if not given */
    struct span rankfile; /* the path in rankfile:file=PATH; points into the --map-by text */
};

void binding_fini(struct binding *b);

bool binding_parse_map_by(struct binding *b, struct mapping *m, struct span text,
                          struct error *err);
bool binding_parse_rank_by(struct binding *b, struct mapping *m, struct span text,
                           struct error *err);
bool binding_parse_bind_to(struct binding *b, struct span text, struct error *err);
/* Takes a fraction of a GPU, such as 0.25. */
bool binding_parse_gpu_share(struct binding *b, const char *text, struct error *err);
bool binding_parse_memory(struct binding *b, struct span text, struct error *err);
/* Adds one list of CPUs for each CPU that LIST names, in its order: "4,0-1" gives 4, 0 and 1. */
bool binding_add_each_cpu(struct binding *b, struct span list);

/* Applies the dialect's defaults and the options' effects on each other. Call it once, after all
 * options have been parsed. */
bool binding_settle(struct binding *b, struct mapping *m, struct error *err);

/* Whether B restricts the CPUs of ranks. A rank file can also do so, and is not considered. */
bool binding_binds(const struct binding *b);

void binding_encode(const struct binding *b, struct buf *out);
void binding_decode(struct binding *b, struct reader *r);
