/* Gives a program's libraries muster's advice: the networks to use, and the program's guesses. What
 * the user or the site has set, in a variable or in a library's own file, stays as it is. */
#pragma once

#include "placement/host_info.h"
#include "rank/mpi_detect.h"

/* Stops Open MPI from reordering the ranks of a graph topology. It crashes at that when ranks do
 * not know every peer's host. */
void steering_keep_rank_order(struct program *p);
/* Adds the advice to P's environment. Call program_locate first. CHOSEN comes from networks_choose.
 * Blocks. */
void steering_apply(struct program *p, enum mpi_library library, const struct interfaces *chosen);
