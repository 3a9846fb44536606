/* A set of ranks, of any worlds, in a canonical form: equal sets have equal bytes, however their
 * members were listed. A fence is named by its group and a tag. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

struct rank_run {
    uint32_t world, first, count;
};

struct group {
    struct rank_run *runs;
    size_t count;
};

void group_fini(struct group *g);
void group_add(struct group *g, uint32_t world, uint32_t first, uint32_t count);
void group_normalize(struct group *g); /* needed before any of the following */

/* How many of these ranks are members. */
uint32_t group_overlap(const struct group *g, uint32_t world, uint32_t first, uint32_t count);

void fence_name_encode(const struct group *g, struct span tag, struct buf *out);
bool fence_name_decode(struct group *g, struct span name);
