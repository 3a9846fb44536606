/* Called as mpirun, mpiexec or mpiexec.hydra, muster stands in for the launcher that comes with the
 * program's MPI library. This finds out which library that is, from the files on this host. */
#pragma once

#include "cli/settings.h"

/* Sets the dialect, unless the user or the site has. For Open MPI it also reads the installation's
 * parameter files. Blocks, and runs the program's loader. */
void library_dialect_apply(struct options *o);
