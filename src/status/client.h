/* --status, in the process that asks. */
#pragma once

#include "status/server.h"

/* PID is NULL for this user's only job here, or a list if there are several. Returns the exit
 * status: with WANTS_READY, 1 unless the ranks of each are running. */
int status_ask(const char *pid, uint8_t wants);
