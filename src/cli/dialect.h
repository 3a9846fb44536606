/* What depends on whose launcher a command line was written for. */
#pragma once

#include "cli/option.h"

option_setter dialect_set;
/* What a link of this name implies. */
enum dialect dialect_of_name(const char *program);

/* Applies the dialect's rules to the parsed line, and guesses the family of a line that has none.
 */
void dialect_settle(struct options *o);
