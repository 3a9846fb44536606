/* What the kernel says of this host, at most a second old. A pool starts hundreds of worlds in that
 * time, and reading these values for each would take a twentieth of the pool's time. */
#pragma once

#include "daemon/state.h"

uint64_t recent_cpu_quota(struct local_host *host);
struct oom_kills recent_oom_kills(struct local_host *host);
