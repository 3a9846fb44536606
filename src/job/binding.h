/* What the user asked of each host's CPUs and GPUs. rank/affinity.h carries it out. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "job/mapper.h"

enum level {
    LEVEL_NONE,
    LEVEL_HWTHREAD,
    LEVEL_CORE,
    LEVEL_NUMA,
    LEVEL_SOCKET,
    LEVEL_COUNT,
};

struct binding {
    enum level spread;  /* ranks go to each of these in turn; LEVEL_NONE packs them */
    uint32_t per_place; /* the K of ppr:K:LEVEL; 0 if not given */
    bool rank_by_place; /* number the ranks of one place together, not in turn */
    enum level bind;
    uint32_t width; /* CPUs, or whatever BIND is, for each rank; 0 is 1 */
    bool hwthreads; /* a hardware thread counts as a CPU, rather than a core */
    bool report;
    char *cpu_set;     /* NULL, or the CPUs to keep to */
    struct strv lists; /* CPUs for each local rank in turn, from user:0,2 */
    uint32_t gpus;
};

/* The part of --map-by that the launcher acts on. */
struct mapping {
    struct deal_policy deal;
    bool rank_given, bind_given;
    bool skip_local;
    uint32_t per_host; /* 0 if not given */
};

void binding_fini(struct binding *b);

bool binding_parse_map_by(struct binding *b, struct mapping *m, struct span text,
                          struct error *err);
bool binding_parse_rank_by(struct binding *b, struct mapping *m, struct span text,
                           struct error *err);
bool binding_parse_bind_to(struct binding *b, struct span text, struct error *err);

/* Fills in what follows from the options once all are known. */
void binding_settle(struct binding *b, struct mapping *m);

void binding_encode(const struct binding *b, struct buf *out);
void binding_decode(struct binding *b, struct reader *r);
