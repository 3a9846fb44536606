/* One description of the host for all of Open MPI's ranks, as its mpirun gives them. Otherwise each
 * has hwloc search /sys, which is a quarter of the time that MPI_Init takes. */
#pragma once

#include "rank/program.h"

/* NULL if P has no shared hwloc 2 with an lstopo beside it. The caller frees the result. It blocks.
 */
char *hwloc_xml(const struct program *p);
