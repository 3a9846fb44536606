#include "daemon/readings.h"

#include "rank/crash.h"
#include "rank/topology.h"

enum { VALID_MS = 1000 };

static bool is_due(uint64_t *valid_until_ms, const struct loop *loop)
{
    if (loop_now(loop) < *valid_until_ms)
        return false;
    *valid_until_ms = loop_now(loop) + VALID_MS;
    return true;
}

uint64_t recent_cpu_quota(struct local_host *host)
{
    if (is_due(&host->cpu_quota_valid_until_ms, host->loop))
        host->cpu_quota = cpu_quota("");
    return host->cpu_quota;
}

struct oom_kills recent_oom_kills(struct local_host *host)
{
    if (is_due(&host->oom_kills_valid_until_ms, host->loop))
        host->oom_kills = oom_kills("");
    return host->oom_kills;
}
