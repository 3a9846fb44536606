/* A daemon's part in --status, --attach and --exec. It listens on the job's socket, and passes each
 * caller through a tunnel to the launcher. For each tunnel that the launcher opens, it starts a
 * guest (daemon/guest_process.h), which belongs to a world and ends with that world. */
#pragma once

#include "daemon/state.h"
#include "link/listener.h"
#include "overlay/tunnel.h"

/* A zeroed struct is a stopped one. */
struct guests {
    struct local_host *host; /* NULL while stopped */
    struct listener listener;
    struct tunnels tunnels;
};

/* JOINER is the pid of the muster that joined the job from this host, or 0. LISTENS is false where
 * the launcher itself listens for visitors. */
void guests_start(struct guests *g, struct local_host *host, pid_t joiner, bool listens);
void guests_stop(struct guests *g); /* closes the socket and every tunnel */
void guests_take(struct guests *g, const struct message *m);

/* Tells the world's guests to end their commands and exit. Each then leaves W->guests. */
void guests_dismiss(const struct host_world *w);
void guests_kill(struct host_world *w); /* for any that have not */
