/* The random names by which an attempt's worlds are known to MPI libraries. */
#pragma once

#include "placement/world.h"

struct naming {
    uint8_t secret[16]; /* the part that the worlds' names share */
    uint8_t fabric[2][8];
    uint32_t made; /* how many worlds have been given an index */
};

void naming_init(struct naming *n);
/* Sets W's name and fabric. Unless W holds the helpers, it also gets the next index. */
void naming_apply(struct naming *n, struct world *w);
