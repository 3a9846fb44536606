/* Finds out which MPI library a rank will use, even behind a wrapper. Open MPI's programs get a
 * terminal, and any MPI program that never joins the job draws a warning. */
#pragma once

#include "rank/program.h"

enum mpi_library { MPI_NONE, MPI_OPEN_MPI, MPI_CRAY, MPI_OTHER };

/* Returns the library that P links, or that a program named in P's arguments or scripts links. It
 * also sets P's sets_threads. Blocks. */
enum mpi_library program_mpi_library(struct program *p);
/* Returns the path of the program that links that library, or NULL. The caller frees it. */
char *program_mpi_file(struct program *p);
