/* Starting one world's ranks on this host: each one's program, seat and descriptors. */
#pragma once

#include "daemon/ranks.h"

/* NODE is this host's number within the world. EXITED gets the struct rank. The launcher is told
 * when all have started, or why one cannot. */
void start_crew(struct crew *crew, uint32_t node, exit_handler *exited);
/* Whether what R was started as is, or runs, an MPI program. */
bool start_links_mpi(const struct rank *r);
