/* --status: finds the user's launchers on this host, and asks one what its job is doing. */
#pragma once

#include <stdbool.h>

/* PID is NULL for the only job. Returns the exit status. */
int status_ask(const char *pid, bool json, bool stacks);
