/* Launches inside tasks, as their host sees them. A muster that a task runs calls this daemon,
 * which joins it to the pool through a tunnel. The tunnel's purpose is this host's number, as a
 * u32. */
#pragma once

#include "link/listener.h"
#include "overlay/tunnel.h"
#include "placement/config.h"

/* The owner sets TUNNELS and HOST, and zeroes the rest. */
struct launch_port {
    struct tunnels *tunnels;
    uint32_t host;
    struct listener listener;
    char *name; /* of the socket; NULL until a task has come */
};

/* Gives the task JOB the variable that leads to this daemon. The first call starts listening. */
void launches_offer(struct launch_port *port, uint32_t job, struct job_config *config,
                    const char *host_name);
void launches_stop(struct launch_port *port);
