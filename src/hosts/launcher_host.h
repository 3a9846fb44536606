/* The launcher's own host: its network interfaces, and the daemons that are started there by a
 * fork, with no login. */
#pragma once

#include "overlay/overlay.h"

/* The owner sets OVERLAY and zeroes the rest. */
struct launcher_host {
    struct overlay *overlay;      /* is told when a daemon arrives or cannot be started */
    struct interfaces interfaces; /* empty until launcher_host_interfaces is called */
    uint16_t free_port;           /* for host 0, if that is started here */
    struct list guards;           /* the daemons' guard processes that have yet to exit */
};

void launcher_host_fini(struct launcher_host *l);

/* Looks the interfaces up on first use, since a job on one host never needs them. */
const struct interfaces *launcher_host_interfaces(struct launcher_host *l);
/* Returns the pid of the daemon's guard, or -1 once the overlay has been told of the failure. */
pid_t launcher_host_start_daemon(struct launcher_host *l, uint32_t host);
void launcher_host_forget_guards(struct launcher_host *l); /* stops waiting for them to exit */
