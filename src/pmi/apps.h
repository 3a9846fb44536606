/* A world's programs, as Open MPI wants them described. */
#pragma once

#include "placement/world.h"

/* Each program's number of ranks, and its first rank, with spaces between. */
void pmi_describe_apps(const struct apps *apps, struct buf *sizes, struct buf *firsts);
