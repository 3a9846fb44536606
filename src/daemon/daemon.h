/* musterd: runs one host's part of one job, under its guard. */
#pragma once

#include "boot/agent/script.h"
#include "job/config.h"
#include "job/world.h"
#include "link/link.h"

/* What a host that joins brings of its own, in place of the launcher's. */
struct own_command {
    const struct apps *apps;
    const struct job_config *setup; /* the environment and the directory */
    struct parting *parting;
};

/* How the job ended, for a host that joined. It must be in memory that survives a fork. */
struct parting {
    bool again; /* the job will restart, or may */
    bool told;  /* ERROR is the launcher's own word */
    struct error error;
};

/* Forks a guard and a daemon on this LINK, which must be detached and is freed in the caller.
 * Returns the guard's pid, or -1 and errno. OWN is NULL, but on a host that joins. */
pid_t daemon_fork_take(struct link *link, const struct own_command *own);
/* Becomes the guard of a daemon that an agent started. */
_Noreturn void daemon_connect_back(const struct contact *contact);
