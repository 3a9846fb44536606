/* Finds the option that a misspelt name was meant to be. */
#pragma once

#include "cli/option.h"

/* Returns the closest option name, or an empty span if none is within one or two typing errors.
 * Letter case, '-' and '_' are ignored. */
struct span suggest_option(const struct option *const *tables, struct span name);
