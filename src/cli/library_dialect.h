/* Finds out which MPI library a program uses, from the files on this host. When muster is run as
 * mpirun, mpiexec or mpiexec.hydra, it stands in for the launcher that comes with that library. */
#pragma once

#include "cli/settings.h"

/* Sets the dialect, unless the user or the site has set one. For Open MPI, also reads the
 * installation's parameter files. Blocks, and runs the program's dynamic loader. */
void library_dialect_apply(struct options *o);
