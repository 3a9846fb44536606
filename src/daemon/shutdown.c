#include "daemon/shutdown.h"

#include <signal.h>

#include "base/log.h"
#include "base/sweep.h"

enum {
    STRAY_MS = 2000,
    RESWEEP_MS = 2, /* the dead leave orphans, and nothing announces those */
};

static void expired(void *ctx);

static void enter(struct job_end *e, enum ending_stage stage, uint64_t patience_ms)
{
    e->stage = stage;
    timer_start(&e->timer, e->ranks->host->loop, patience_ms, expired, e);
}

static uint64_t now(const struct job_end *e)
{
    return loop_now(e->ranks->host->loop);
}

static void sweep(struct job_end *e)
{
    if (e->stage != STAGE_SWEEPING)
        e->deadline_ms = now(e) + SWEEP_PATIENCE_MS;
    loop_reap(e->ranks->host->loop);

    size_t left = sweep_once();
    if (left && now(e) < e->deadline_ms) {
        enter(e, STAGE_SWEEPING, RESWEEP_MS);
        return;
    }
    if (left)
        notice(
            "%zu of the job's processes on %s are stuck in the kernel, and SIGKILL has not ended "
            "them",
            left, e->ranks->host->name);
    timer_stop(&e->timer);
    streams_hurry(&e->ranks->streams);
    e->stage = STAGE_DRAINING;
}

static void wait_for_strays(struct job_end *e)
{
    e->bytes_seen = e->ranks->streams.bytes;
    enter(e, STAGE_STRAYS, STRAY_MS);
}

/* A wrapper's shell dies of SIGTERM at once, but the program that it ran is owed its grace. And a
 * stray that a paused reader holds up has not had its time. */
static bool strays_deserve_more(const struct job_end *e)
{
    const struct streams *streams = &e->ranks->streams;

    return !e->at_once && ((now(e) < e->deadline_ms && ranks_linger(e->ranks)) ||
                           (streams->paused.count && streams->bytes == e->bytes_seen));
}

static void expired(void *ctx)
{
    struct job_end *e = ctx;

    if (e->stage == STAGE_GRACE) {
        ranks_end(e->ranks, SIGKILL);
        enter(e, STAGE_KILLED, SWEEP_PATIENCE_MS);
    } else if (e->stage == STAGE_STRAYS && strays_deserve_more(e)) {
        wait_for_strays(e);
    } else {
        sweep(e);
    }
}

void job_end_begin(struct job_end *e, bool at_once)
{
    uint32_t grace_ms = e->ranks->host->job.grace_ms;

    e->at_once |= at_once;
    if (e->stage == STAGE_RUNNING) {
        e->deadline_ms = now(e) + grace_ms;
        ranks_end(e->ranks, SIGTERM);
        enter(e, STAGE_GRACE, grace_ms);
    }
    if (at_once && (e->stage == STAGE_GRACE || e->stage == STAGE_STRAYS))
        expired(e);
}

void job_end_advance(struct job_end *e)
{
    bool quiet = streams_are_closed(&e->ranks->streams);

    if ((e->stage == STAGE_GRACE || e->stage == STAGE_KILLED) && e->ranks->running == 0)
        wait_for_strays(e);
    if (e->stage == STAGE_STRAYS && (quiet || e->at_once))
        sweep(e);
    if (e->stage == STAGE_DRAINING && quiet) {
        scratch_remove(e->ranks->host->scratch, e->ranks->host->name);
        e->stage = STAGE_CLEAN;
    }
}
