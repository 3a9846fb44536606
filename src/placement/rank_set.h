/* A set of ranks, of any worlds, in a canonical form: equal sets have equal bytes, however their
 * members were listed. A fence is named by its members and a tag. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

struct rank_run {
    uint32_t world, first, count;
};

struct rank_set {
    struct rank_run *runs;
    size_t count;
};

void rank_set_fini(struct rank_set *set);
void rank_set_add(struct rank_set *set, uint32_t world, uint32_t first, uint32_t count);
void rank_set_normalize(struct rank_set *set); /* needed before any of the following */

/* How many of these ranks are members. */
uint32_t rank_set_overlap(const struct rank_set *set, uint32_t world, uint32_t first,
                          uint32_t count);

void fence_name_encode(const struct rank_set *set, struct span tag, struct buf *out);
bool fence_name_decode(struct rank_set *set, struct span name);
