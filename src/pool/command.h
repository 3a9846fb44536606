/* --pool: runs one command on this host, and serves the jobs that it submits. */
#pragma once

#include "pool/workload.h"

/* NULL if the command cannot be run. It lasts as long as the process, and borrows O. */
struct workload *command_new(const struct options *o, struct error *err);
