#include "job/restart.h"

#include <signal.h>

#include "base/log.h"
#include "boot/attach.h"

enum {
    SETTLE_MS = 250,  /* for a dead daemon's guard process to clean up */
    STRAYS_MS = 2000, /* for a host to kill its ranks and their descendants */
    FIRST_BACKOFF_MS = 125,
    LONGEST_BACKOFF_MS = 30000,
    NOTICEABLE_MS = 1500,
};

bool signal_is_warning(const struct options *o, int number)
{
    return o->warn_signal ? number == o->warn_signal : signal_is_for_ranks(number);
}

/* torchrun gives its ranks the signal that it got, so Ctrl-C raises KeyboardInterrupt there. */
int signal_for_ending(const struct options *o, int number)
{
    return o->torchrun.called && (number == SIGINT || number == SIGHUP) ? number : SIGTERM;
}

static bool failure_allows_restart(const struct options *o, const struct blame *blame,
                                   uint32_t restart)
{
    if (blame->cause == CAUSE_GROWTH)
        return true;
    if (!blame->culprit || o->doctor || restart >= o->restarts ||
        (blame->culprit->rank != NO_RANK && o->is_final_status[blame->culprit->error.status]))
        return false;
    switch (blame->cause) {
    case CAUSE_EXIT:
    case CAUSE_SIGNAL:
    case CAUSE_ABORT:
    case CAUSE_DESERTION:
    case CAUSE_HOST_LOST:
    case CAUSE_IDLE:
    case CAUSE_GROWTH:
        return true;
    case CAUSE_HOST_UNREACHED:
        return restart > 0; /* the first attempt got past this, so no name was mistyped */
    case CAUSE_NONE:
    case CAUSE_START:
    case CAUSE_OUTPUT:
    case CAUSE_TIMEOUT:
    case CAUSE_INTERRUPT:
        break;
    }
    return false;
}

bool restart_is_due(const struct options *o, const struct blame *blame, uint32_t restart)
{
    bool allowed = failure_allows_restart(o, blame, restart);

    if (allowed && blame->evidence->warned)
        notice("not restarting, since the ranks were warned that the job's time is nearly up");
    return allowed && !blame->evidence->warned;
}

/* The first quick failure may be bad luck, so it costs no pause. */
static uint64_t backoff_ms(uint32_t quick_failures)
{
    enum { DOUBLINGS_MAX = 16 };

    return quick_failures < 2
               ? 0
               : MIN((uint64_t)FIRST_BACKOFF_MS << MIN(quick_failures - 2, DOUBLINGS_MAX),
                     LONGEST_BACKOFF_MS);
}

/* No process of one attempt may meet the next attempt. So a host that is cut off gets the full time
 * to notice that, to fail to re-attach, and to end its ranks. */
uint64_t restart_pause_ms(const struct tree_config *tree, const struct blame *blame,
                          uint32_t quick_failures)
{
    uint64_t ms = blame->cause == CAUSE_HOST_UNREACHED ? STRAYS_MS
                  : blame->evidence->lost_host         ? SETTLE_MS
                                                       : 0;

    if (blame->evidence->cut_off) {
        ms = (uint64_t)tree->host_ms / 2 + (tree->reattach.port ? ATTACH_CALL_MS : 0) + STRAYS_MS;
        notice("waiting %g s for the hosts that were cut off to clean up", (double)ms / 1000);
    }
    if (backoff_ms(quick_failures) > MAX(ms, NOTICEABLE_MS))
        notice("waiting %g s, since %u attempts in a row have failed soon after their start",
               (double)backoff_ms(quick_failures) / 1000, quick_failures);
    return MAX(ms, backoff_ms(quick_failures));
}
