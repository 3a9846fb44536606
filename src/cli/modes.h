/* muster does one thing in a run: it starts a job, answers --status, makes a key and so on. This
 * finds the words of a command line that mean nothing to that mode. */
#pragma once

#include "cli/settings.h"

/* Refuses words that the mode cannot use, and prints a warning for each option without effect.
 * Variables and files of defaults serve every mode, so their settings draw no warning. */
bool modes_check(const struct options *o, struct error *err);
