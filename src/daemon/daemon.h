/* musterd: one host's part of a tree. daemon/process.h runs it. */
#pragma once

#include "daemon/cleanup.h"
#include "link/link.h"
#include "placement/config.h"
#include "placement/host_info.h"

/* How the job stands and how it ended, which the daemon of a host that joined reports to the
 * command that forked it. The two processes must share the memory. */
struct join_outcome {
    bool again; /* the job will restart, or may */
    bool told;  /* ERROR came from the launcher, and is no local guess */
    struct error error;
    pid_t joiner, daemon;
    uint32_t attempts; /* how many the daemon has seen begin */
    uint32_t running;  /* ranks, on this host */
};

/* The command line and environment of a host that joins, which replace the launcher's there. */
struct own_command {
    const struct apps *apps;
    const struct job_config *config; /* the environment and the directory */
    struct join_outcome *outcome;
    struct output_sink *sink; /* NULL to send output to the launcher */
};

/* Takes LINK, which must be on no loop, and INFO, which lists the parent's addresses that were
 * reached while the link was made. OWN is NULL except on a host that joins. */
struct daemon *daemon_new_take(struct loop *loop, struct link *link, struct host_info *info,
                               struct host_files *files, const struct own_command *own);
void daemon_free(struct daemon *d); /* once daemon_advance has returned false */

/* Finds the free port that HOST reports, on the host where this runs. A daemon that the launcher
 * has forked as host 0 reports none, since the launcher finds it while that daemon starts. */
uint16_t daemon_find_port(const struct tree_config *config, uint32_t host);

/* Call before each wait. False once the daemon should exit. */
bool daemon_advance(struct daemon *d);
/* Ends this host's ranks with signal NUMBER, and tells the launcher that the host is lost because
 * of WHAT. */
void daemon_leave(struct daemon *d, const char *what, int number);
/* Has the launcher pass a signal on to the whole job. */
void daemon_pass_signal(struct daemon *d, int number);
/* Takes a signal that Slurm sent to the daemon's step; see daemon/step_signals.h. */
void daemon_take_step_signal(struct daemon *d, int number, bool relayed);
/* Has PINGED called at each ping from the parent. */
void daemon_on_ping(struct daemon *d, callback *pinged, void *ctx);
