#include "launcher/restart.h"

#include "base/log.h"

enum {
    SETTLE_MS = 250,  /* for a dead daemon's guard to sweep */
    STRAYS_MS = 2000, /* what a daemon allows them after the grace */
};

bool restart_is_due(const struct options *o, const struct outcome *outcome, uint32_t restart)
{
    if (o->doctor || restart == o->restarts)
        return false;
    switch (outcome->cause) {
    case CAUSE_EXIT:
    case CAUSE_SIGNAL:
    case CAUSE_ABORT:
    case CAUSE_DESERTION:
    case CAUSE_HOST_LOST:
        return true;
    case CAUSE_HOST_UNREACHED:
        return restart > 0; /* it worked once, so it is not a mistyped name */
    case CAUSE_NONE:
    case CAUSE_START:
    case CAUSE_OUTPUT:
    case CAUSE_TIMEOUT:
    case CAUSE_INTERRUPT:
        break;
    }
    return false;
}

/* No process of one attempt may meet the next, so hosts that we cannot hear get their full time. */
uint64_t restart_pause_ms(const struct options *o, const struct outcome *outcome)
{
    if (outcome->cut_off) {
        uint64_t ms = (uint64_t)o->host_ms / 2 + o->grace_ms + STRAYS_MS;

        notice("waiting %g s for the hosts that were cut off to clean up", (double)ms / 1000);
        return ms;
    }
    return outcome->cause == CAUSE_HOST_UNREACHED ? STRAYS_MS : outcome->lost_host ? SETTLE_MS : 0;
}
