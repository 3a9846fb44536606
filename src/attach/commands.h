/* The commands that turn to a running job: --status, --attach, --cancel and --exec. */
#pragma once

#include "cli/settings.h"

bool asks_for_running_job(const struct options *o);
/* Finds the job and runs the command. ARGV is muster's own. Returns the exit status. */
int turn_to_running_job(const struct options *o, char *const *argv);
