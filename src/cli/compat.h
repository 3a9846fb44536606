/* The spellings of other launchers. docs/migrating.md lists where muster differs. */
#pragma once

#include "cli/option.h"

extern const struct option foreign_options[];
