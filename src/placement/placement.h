/* Which host runs which rank, stored as blocks of hosts that each run equally many ranks. A daemon
 * is sent only the part that covers its own host and the hosts below it in the tree, so that
 * message does not grow with the job. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"
#include "placement/limits.h"

/* A block places EACH consecutive ranks on each of HOSTS consecutive hosts. A host's node number
 * counts only the hosts that have ranks, in the order of their lowest ranks. */
struct block {
    uint32_t first_rank, first_host, first_node;
    uint32_t hosts, each;
};

struct placement {
    struct block *blocks; /* sorted by rank */
    size_t count;
};

/* One host's share of a block. */
struct share {
    uint32_t host, node, first_rank, count;
};

/* A position for placement_next(). A zeroed cursor is at the first share. */
struct placement_cursor {
    size_t block;
    uint32_t step;
};

void placement_fini(struct placement *p);
/* Places the next COUNT ranks. */
void placement_append(struct placement *p, uint32_t host, uint32_t node, uint32_t count);

/* Replaces each host number H with NUMBERS[H]. */
void placement_renumber(struct placement *p, const uint32_t *numbers);

uint32_t placement_host_of(const struct placement *p, uint32_t rank); /* or NO_HOST */
/* RANK's index among the ranks of its host. */
uint32_t placement_local_rank(const struct placement *p, uint32_t rank);
bool placement_next(const struct placement *p, struct placement_cursor *at, struct share *out);

/* Fills the empty host set OUT with the hosts that have ranks, of NHOSTS in all. */
void placement_hosts(const struct placement *p, size_t nhosts, struct buf *out);

/* The value of PMI_process_mapping, or "" where it would be too long for some library. */
char *placement_pmi_mapping(const struct placement *p);

/* Encodes the part of the placement that covers hosts FIRST to END - 1. */
void placement_encode(const struct placement *p, uint32_t first, uint32_t end, struct buf *out);
void placement_decode(struct placement *p, struct reader *r, uint32_t ranks);
