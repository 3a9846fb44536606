/* A pool answers --status on a launcher's socket: see status/server.h. */
#pragma once

#include "link/listener.h"
#include "pool/workload.h"

struct pool_status {
    const struct pool *pool;
    struct workload *workload;
    struct listener listener;
    size_t clients;
};

void pool_status_start(struct pool_status *s, const struct pool *pool, struct workload *workload);
