/* Makes one hwloc description of the host for all of Open MPI's ranks, as Open MPI's mpirun does.
 * Without it, hwloc searches /sys in every rank, which takes a quarter of the time of MPI_Init. */
#pragma once

#include "rank/program.h"

/* Runs lstopo and returns its XML, which the caller frees. Returns NULL if P does not load a shared
 * hwloc 2 that has an lstopo beside it, or if the user has named a topology file. Blocks. */
char *hwloc_xml(const struct program *p);
