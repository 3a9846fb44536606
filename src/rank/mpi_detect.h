/* Finds out whether a rank that never joined the job may have run as a job of one. */
#pragma once

#include "rank/program.h"

/* It blocks. Whether P, or a program that its arguments or its script name, links an MPI library.
 */
bool program_links_mpi(const struct program *p);
