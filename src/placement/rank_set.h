/* A set of ranks, which may belong to different worlds. Once normalized, equal sets encode to equal
 * bytes, in whatever order their members were added. That lets a fence be named by its members and
 * a tag. */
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
/* Sorts and merges; the functions below require it. */
void rank_set_normalize(struct rank_set *set);

/* How many of WORLD's COUNT ranks from FIRST are in the set. */
uint32_t rank_set_overlap(const struct rank_set *set, uint32_t world, uint32_t first,
                          uint32_t count);

void fence_name_encode(const struct rank_set *set, struct span tag, struct buf *out);
bool fence_name_decode(struct rank_set *set, struct span name);
