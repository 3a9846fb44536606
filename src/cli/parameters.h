/* Other launchers' parameters: Open MPI's MCA parameters, and the variables of Hydra, Intel MPI and
 * PALS. Those that concern the launcher are obeyed, or named in a warning. */
#pragma once

#include "cli/option.h"

/* From Open MPI's files in the user's home, and from the environment. */
bool parameters_read_files(struct options *o, struct error *err);
bool parameters_read_variables(struct options *o, struct error *err);
/* Applies NAME=VALUE if NAME is among ONLY, as span_among has it. */
bool parameters_apply_variable(struct options *o, const char *entry, const char *only,
                               struct error *err);

/* --mca, --prtemca and --pmixmca also pass the parameter to the ranks; so does --tune's file. */
option_setter parameters_set_mca, parameters_set_prtemca, parameters_set_pmixmca, parameters_tune;

/* Reads what the files of an Open MPI installation in DIRECTORY say of placement, binding and a
 * job's ending. It comes after all other sources, and sets only what they have left open. */
void parameters_read_site(struct options *o, const char *directory);
