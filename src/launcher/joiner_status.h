/* --status on a host that joins. It tells of this host alone, and so answers without node 0. */
#pragma once

#include "boot/join/client.h"
#include "daemon/daemon.h"
#include "status/server.h"

struct joiner_status {
    const struct join *join;
    const struct join_outcome *outcome;
    bool has_place; /* so OUTCOME is being kept up by a daemon */
    struct status_server server;
};

void joiner_status_start(struct joiner_status *s, struct loop *loop, const struct join *join,
                         const struct join_outcome *outcome);
