/* Opens the file of --task-log, keeps other runs out of it, and reads it back for --resume. */
#pragma once

#include "cli/settings.h"
#include "pool/task_log.h"

/* Returns a descriptor for appending, behind any line that was torn, or -1. The log is locked for
 * as long as that descriptor is open. With --resume, it fills in SUCCESSES. This blocks. */
int task_log_open(const struct options *o, struct successes *successes, struct error *err);
