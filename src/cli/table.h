/* The tables of muster's own options, for the launcher, the daemon and muster-rank. */
#pragma once

#include "cli/option.h"

extern const struct option own_options[]; /* the launcher's */
extern const struct syntax daemon_syntax, wrapper_syntax;
