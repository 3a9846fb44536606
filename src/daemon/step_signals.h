/* The signals that Slurm sends to the step that a daemon runs in, as for `scancel --signal`,
 * `sbatch --signal` or the end of the job. Each rank's program must hear such a signal once.
 *
 * What Slurm signals depends on the site. Under proctrack/cgroup and proctrack/pgid it is only the
 * step's task, which is the guard; the guard relays the signal, and the daemon passes it on. Under
 * proctrack/linuxproc or SignalChildrenProcesses it is every process, so the ranks have it already.
 * The daemon tells the two apart by whether it gets a copy of its own from Slurm. */
#pragma once

#include "daemon/state.h"

/* Embedded in the daemon, and zeroed at first. */
struct step_signals {
    struct local_host *host;
    bool slurm_signals_all; /* Slurm has signalled the daemon itself, and so the ranks too */
    bool terminated;        /* Slurm has sent SIGTERM */
    uint64_t held;          /* bits for relayed signals whose direct copy may still come */
    struct timer hold;
};

/* Tells the launcher of the signal, and sees that the ranks hear it. A RELAYED SIGTERM is not
 * passed on, since the launcher answers it by ending the job. */
void step_signals_take(struct step_signals *s, struct local_host *host, int number, bool relayed);
