/* A pool answers --status on a launcher's socket: see status/server.h. */
#pragma once

#include "pool/workload.h"
#include "status/server.h"

struct pool_status {
    const struct pool *pool;
    struct workload *workload;
    struct status_server server;
};

void pool_status_start(struct pool_status *s, const struct pool *pool, struct workload *workload);
