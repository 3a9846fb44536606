/* Lists of ranks as users write and read them, such as 0,4-7. */
#pragma once

#include "base/buf.h"

bool rank_list_is_valid(struct span list);
bool rank_list_has(struct span list, uint32_t rank);

/* A list that is being written. A zeroed struct is empty. */
struct rank_list {
    struct buf text;
    size_t run_end; /* the offset in TEXT just after the first rank of the last run */
    uint32_t world, last;
};

/* Adds a rank, which should follow those added before. WORLD is its world's index, and a rank of a
 * spawned world is written WORLD.RANK. */
void rank_list_add(struct rank_list *list, uint32_t world, uint32_t rank);
