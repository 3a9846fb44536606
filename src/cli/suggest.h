/* Finds the option that a misspelt name was meant to be. */
#pragma once

#include "cli/option.h"

/* Empty unless one is really close: a slip or two, apart from letter case, '-' and '_'. */
struct span suggest_option(const struct option *const *tables, struct span name);
