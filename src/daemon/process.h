/* The process that a daemon runs in, under its guard. */
#pragma once

#include "boot/agent/script.h"
#include "daemon/daemon.h"

/* Forks a guard and a daemon on this LINK, which must be on no loop and is freed in the caller.
 * Returns the guard's pid, or -1 and errno. OWN is NULL except on a host that joins. */
pid_t daemon_fork_take(struct link *link, const struct own_command *own);
/* Becomes the guard of a daemon that an agent started. */
_Noreturn void daemon_connect_back(const struct contact *contact);
