/* --tasks: runs each line of a file as a job, and keeps the count and the log. */
#pragma once

#include "pool/workload.h"

/* NULL if the file or the log is bad. It lasts as long as the process, and borrows its arguments.
 * ARGV is the whole command line. This blocks. */
struct workload *tasks_new(const struct options *o, char *const *argv, const struct strv *env,
                           struct error *err);
