/* Finds the parts of a command line that mean nothing in the chosen mode. A mode is the one thing
 * that a run of muster does: start a job, answer --status, make a key and so on. */
#pragma once

#include "cli/settings.h"

/* Refuses words that the mode cannot use, and warns of each option that has no effect. Settings
 * from variables and defaults files get no warning, since they are meant for every mode. */
bool modes_check(const struct options *o, struct error *err);
