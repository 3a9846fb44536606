/* The spellings of other launchers. docs/migrating.md lists where muster differs. */
#pragma once

#include "cli/option.h"

extern const struct option foreign_options[];

/* Applies the launcher parameters of other launchers, from their file and the environment. */
bool compat_read_parameters(struct options *o, struct error *err);
