/* Which host runs which rank, as runs of equal shares. A daemon holds only the slice that concerns
 * the hosts below it, so what it is sent does not grow with the job. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"
#include "placement/limits.h"

/* EACH consecutive ranks on each of HOSTS consecutive hosts. A host's node is its number among the
 * hosts that have ranks, in the order of their lowest ranks. */
struct block {
    uint32_t first_rank, first_host, first_node;
    uint32_t hosts, each;
};

struct placement {
    struct block *blocks; /* by rank */
    size_t count;
};

/* One host's share of a block. */
struct share {
    uint32_t host, node, first_rank, count;
};

/* Start with all zeros. */
struct placement_cursor {
    size_t block;
    uint32_t step;
};

void placement_fini(struct placement *p);
/* Places the next COUNT ranks. */
void placement_append(struct placement *p, uint32_t host, uint32_t node, uint32_t count);

/* Turns each host I into NUMBERS[I]. */
void placement_renumber(struct placement *p, const uint32_t *numbers);

uint32_t placement_host_of(const struct placement *p, uint32_t rank);    /* or NO_HOST */
uint32_t placement_local_rank(const struct placement *p, uint32_t rank); /* its number there */
bool placement_next(const struct placement *p, struct placement_cursor *at, struct share *out);

/* The value of PMI_process_mapping, or "" where it would be too long for some library. */
char *placement_pmi_mapping(const struct placement *p);

/* Writes the slice for hosts FIRST up to END. */
void placement_encode(const struct placement *p, uint32_t first, uint32_t end, struct buf *out);
void placement_decode(struct placement *p, struct reader *r, uint32_t ranks);
