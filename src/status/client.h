/* The `muster --status` command: asks a job that runs on this host, and prints its answer. */
#pragma once

#include "status/server.h"

/* JOB is the launcher's pid or a batch job's id, as the user typed it. If JOB is NULL, this asks
 * the user's only job on this host, or lists the jobs if there are several. Returns the command's
 * exit status. With WANTS_READY, that is 1 unless the ranks of every job that was asked are
 * running. */
int status_ask(const char *job, uint8_t wants);
/* The same for --profile: the launcher answers after it has sampled the ranks for PROFILE_MS. */
int status_ask_profile(const char *job, bool json, uint32_t profile_ms);

/* Whether the launcher or joiner with that PID says that all its ranks have started. */
bool status_has_started(pid_t pid);
