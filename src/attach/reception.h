/* Receives a launcher's visitors (status/visit.h), from its own host and through tunnels from the
 * others. Viewers are served here, and the other visits are passed on to the host that they
 * concern. */
#pragma once

#include "attach/viewers.h"
#include "hosts/fleet.h"
#include "overlay/tunnel.h"
#include "status/server.h"

struct reception {
    struct viewers viewers;
    struct status_server *server;
    struct tunnels tunnels;
    const struct rank_table *ranks; /* NULL for a pool and its jobs, which take no guests */
};

void reception_init(struct reception *r, struct loop *loop, struct output *output);
/* Takes the visits that come to SERVER, which from now on also stands for the job. */
void reception_open(struct reception *r, struct status_server *server);
/* After reception_open: lets visitors call from the hosts of FLEET, and guests visit RANKS there.
 */
void reception_reach_hosts(struct reception *r, struct fleet *fleet,
                           const struct rank_table *ranks);
