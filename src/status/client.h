/* The `muster --status` command: asks a running launcher on this host, and prints its answer. */
#pragma once

#include "status/server.h"

/* PID is the launcher's, as the user typed it. If PID is NULL, this asks the user's only job on
 * this host, or lists the jobs if there are several. Returns the command's exit status. With
 * WANTS_READY, that is 1 unless the ranks of every job that was asked are running. */
int status_ask(const char *pid, uint8_t wants);
/* The same for --profile: the launcher answers after it has sampled the ranks for PROFILE_MS. */
int status_ask_profile(const char *pid, bool json, uint32_t profile_ms);
