/* Gives a program's libraries muster's advice: the networks to use, and the program's guesses. What
 * the user or the site has set, in a variable or in a library's own file, stays as it is. */
#pragma once

#include "placement/host_info.h"
#include "rank/mpi_detect.h"

/* For ranks that will not know every peer's host, without which Open MPI crashes when it reorders a
 * graph. */
void steering_keep_rank_order(struct program *p);
/* P has been located, and CHOSEN comes from networks_choose. It blocks. */
void steering_apply(struct program *p, enum mpi_library library, const struct interfaces *chosen);
