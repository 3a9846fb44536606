/* For --doctor: examines this host, and then answers other hosts' probes. */
#pragma once

#include "base/loop.h"
#include "placement/config.h"
#include "tree/message.h"

struct checked_host {
    struct loop *loop;
    struct sender to;
    uint32_t number, cpus;
    struct port_range ports;
};

/* Takes the payload of MSG_EXAMINE, and sends MSG_FINDINGS later. False if the payload is
 * malformed. */
bool host_checks_start(const struct checked_host *host, const struct job_config *job,
                       struct span apps);
