/* The table of other launchers' options, which muster accepts too. docs/migrating.md lists where
 * muster behaves differently. */
#pragma once

#include "cli/option.h"

extern const struct option foreign_options[];
