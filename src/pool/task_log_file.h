/* Opens the file of --task-log, keeps other runs out of it, and reads it back for --resume. */
#pragma once

#include "cli/settings.h"
#include "pool/task_log.h"

/* Whether a sweep may outlive its node 0, and so may have to resume without --resume. */
bool task_log_may_take_over(const struct options *o);
/* Such a sweep, when it starts afresh, writes this to a log that has earlier records. A node 0 that
 * takes over ignores the records before it. */
#define TASK_LOG_FRESH_START "\n"

/* For --dry-run: reads the log, if there is one, with no lock. This blocks. */
bool task_log_read(const struct options *o, struct successes *successes, struct error *err);

/* Returns a descriptor for appending, behind any line that was torn, or -1. The log is locked for
 * as long as that descriptor is open. If the sweep may resume, it fills in SUCCESSES. This blocks.
 */
int task_log_open(const struct options *o, struct successes *successes, struct error *err);
