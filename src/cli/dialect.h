/* Applies the rules that depend on which launcher a command line was written for: Open MPI's
 * mpirun, MPICH's Hydra, Intel MPI's mpiexec or MVAPICH's mpirun_rsh. Each set of rules is a
 * dialect. */
#pragma once

#include "cli/option.h"

option_setter dialect_set;
/* Records the NAME under which muster was run, and sets the dialect that a name such as mpirun_rsh
 * implies. */
void dialect_take_name(struct options *o, const char *name);
/* Moves the host names and NAME=VALUE words that come before each program into that program's
 * settings. */
void dialect_take_leading_words(struct options *o);
/* Whether the command line has options that Open MPI's launcher (if IS_OPEN_MPI) or Hydra (if not)
 * would refuse, and so cannot have been written for that launcher. */
bool dialect_is_contradicted(const struct options *o, bool is_open_mpi);

/* Applies the dialect's rules to the parsed options. If no dialect is set, guesses which launcher
 * the line was written for, so that muster can warn where it differs from that launcher. */
void dialect_settle(struct options *o);
