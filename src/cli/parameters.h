/* Reads other launchers' parameters: Open MPI's MCA parameters, and the variables of Hydra, Intel
 * MPI and PALS. A parameter that concerns the launcher is either obeyed or named in a warning. */
#pragma once

#include "cli/option.h"

/* Reads mca-params.conf in ~/.openmpi and ~/.prte. */
bool parameters_read_files(struct options *o, struct error *err);
bool parameters_read_variables(struct options *o, struct error *err);
/* Applies ENTRY, which is NAME=VALUE, if NAME matches one of the span_among patterns in ONLY. */
bool parameters_apply_variable(struct options *o, const char *entry, const char *only,
                               struct error *err);

/* The setters of --mca, --prtemca, --pmixmca and --tune. Each also passes its parameters on to the
 * ranks. */
option_setter parameters_set_mca, parameters_set_prtemca, parameters_set_pmixmca, parameters_tune;

/* Reads the parameters for placement, binding and how a job ends from the files of the Open MPI
 * installation in DIRECTORY. Call it after all other sources: it sets only what they left unset. */
void parameters_read_site(struct options *o, const char *directory);
