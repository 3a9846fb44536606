/* What depends on whose launcher a command line was written for. */
#pragma once

#include "cli/option.h"

option_setter dialect_set;
/* Notes what muster is called, and sets the dialect that a link of this NAME implies. */
void dialect_take_name(struct options *o, const char *name);
/* Moves the hosts and the NAME=VALUE words that stand before each program into its settings. */
void dialect_take_leading_words(struct options *o);
/* Whether the line has options of the other family, which Open MPI's launcher, or else Hydra, would
 * refuse. Such a line was not written for that launcher. */
bool dialect_is_contradicted(const struct options *o, bool is_open_mpi);

/* Applies the dialect's rules to the parsed line, and guesses the family of a line that has none.
 */
void dialect_settle(struct options *o);
