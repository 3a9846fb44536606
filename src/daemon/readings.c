#include "daemon/readings.h"

#include "rank/crash.h"
#include "rank/topology.h"

enum { VALID_MS = 1000 };

static bool is_due(struct reading *r, const struct loop *loop)
{
    if (loop_now(loop) < r->valid_until_ms)
        return false;
    r->valid_until_ms = loop_now(loop) + VALID_MS;
    return true;
}

uint64_t recent_cpu_quota(struct local_host *host)
{
    if (is_due(&host->cpu_quota, host->loop))
        host->cpu_quota.value = cpu_quota("");
    return host->cpu_quota.value;
}

uint64_t recent_oom_kills(struct local_host *host)
{
    if (is_due(&host->oom_kills, host->loop))
        host->oom_kills.value = oom_kills("");
    return host->oom_kills.value;
}
