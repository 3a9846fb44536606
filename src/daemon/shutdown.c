#include "daemon/shutdown.h"

#include <signal.h>
#include <unistd.h>

#include "base/sweep.h"
#include "daemon/diagnosis.h"
#include "daemon/guests.h"
#include "daemon/heartbeat.h"
#include "daemon/last_words.h"
#include "daemon/pmi_server.h"
#include "daemon/rank_start.h"
#include "daemon/ranks.h"
#include "daemon/strays.h"
#include "daemon/world_tmpdir.h"

enum {
    STRAY_MS = 2000, /* for processes that hold the ranks' pipes after the ranks have exited */
    RESWEEP_MS = 2,  /* a killed process may leave orphans, and nothing announces those */
};

static void expired(void *ctx);

static void enter(struct host_world *w, enum shutdown_stage stage, uint64_t patience_ms)
{
    w->stage = stage;
    timer_start(&w->timer, w->host->loop, patience_ms, expired, w);
}

static uint64_t now(const struct host_world *w)
{
    return loop_now(w->host->loop);
}

static void give_up_on(struct host_world *w, size_t stuck)
{
    char *text =
        xformat("%zu of the job's processes on %s are stuck in the kernel, and SIGKILL has "
                "not ended them",
                stuck, w->host->name);

    job_notice(w->job, text);
    free(text);
    ranks_abandon(w);
}

static void sweep(struct host_world *w)
{
    if (w->stage != STAGE_SWEEPING)
        w->deadline_ms = now(w) + SWEEP_PATIENCE_MS;
    w->stage = STAGE_SWEEPING;
    guests_kill(w);
    loop_reap(w->host->loop);
    ranks_send_held_exits(w);
    ranks_signal(w, SIGKILL); /* a rank that started as the world ended has had only SIGTERM */

    size_t unreadable, left = strays_kill(w, &unreadable);
    if (!left)
        left = rank_start_is_spawning(w);

    uint64_t swept_ms = now(w) + SWEEP_PATIENCE_MS - w->deadline_ms;
    if ((left && swept_ms < SWEEP_PATIENCE_MS) || (unreadable && swept_ms < STRAY_MS)) {
        enter(w, STAGE_SWEEPING, RESWEEP_MS);
        return;
    }
    if (left)
        give_up_on(w, left);
    strays_name_killed(w);
    timer_stop(&w->timer);
    rank_start_abandon(w);
    streams_hurry(&w->streams);
    w->stage = STAGE_DRAINING;
}

/* Processes that outlive a rank which we ended are owed the rest of the grace. */
static bool grace_is_owed(const struct host_world *w)
{
    return !w->at_once && now(w) < w->deadline_ms && ranks_linger(w);
}

static void wait_for_strays(struct host_world *w)
{
    w->bytes_seen = w->streams.bytes;
    enter(w, STAGE_STRAYS, grace_is_owed(w) ? MIN(w->deadline_ms - now(w), STRAY_MS) : STRAY_MS);
}

/* A stray that cannot write because the reader has paused gets more time. */
static bool strays_deserve_more(const struct host_world *w)
{
    return grace_is_owed(w) ||
           (!w->at_once && w->streams.paused.count && w->streams.bytes == w->bytes_seen);
}

static void sweep_strays(struct host_world *w)
{
    if (!w->at_once)
        ranks_note_outstayed(w);
    sweep(w);
}

static void expired(void *ctx)
{
    struct host_world *w = ctx;

    if (w->stage == STAGE_GRACE) {
        if (!w->at_once)
            ranks_note_outstayed(w);
        ranks_end(w, SIGKILL);
        enter(w, STAGE_KILLED, SWEEP_PATIENCE_MS);
    } else if (w->stage != STAGE_STRAYS) {
        sweep(w);
    } else if (strays_deserve_more(w)) {
        wait_for_strays(w);
    } else {
        sweep_strays(w);
    }
}

void shutdown_begin(struct host_world *w, int number)
{
    uint32_t grace_ms = w->job->config.grace_ms;
    bool at_once = number == SIGKILL;

    w->at_once |= at_once;
    if (w->stage == STAGE_RUNNING) {
        w->deadline_ms = now(w) + grace_ms;
        guests_dismiss(w);
        if (!at_once)
            ranks_end(w, number);
        enter(w, STAGE_GRACE, grace_ms);
    }
    if (at_once && (w->stage == STAGE_GRACE || w->stage == STAGE_STRAYS))
        expired(w);
}

static void removed(void *ctx, const struct strv *notices)
{
    struct host_world *w = ctx;

    for (size_t i = 0; i < notices->count; i++)
        job_notice(w->job, notices->v[i]);
    w->stage = STAGE_CLEAN;
    w->job->unclean_worlds--;
    if (w->job->state == JOB_OPEN && !w->host->shutting_down)
        streams_send_end(w->host->tree, w->plan->id);
}

/* Removing an empty directory in /dev/shm cannot block, so most worlds need no worker here. */
static void remove_files(struct host_world *w)
{
    struct strv directories = {0};

    w->stage = STAGE_REMOVING;
    pmi_server_close_world(w);
    heartbeat_stop(w);
    diagnosis_stop(w);
    stdin_feed_fini(&w->input);
    last_words_fini(&w->streams.last_words);
    segments_remove(&w->host->files->segments, w->plan->id);
    if (w->tmpdir)
        strv_add(&directories, w->tmpdir);
    if (w->shared_memory && rmdir(w->shared_memory) < 0)
        strv_add(&directories, w->shared_memory);
    if (directories.count)
        cleanup_start_take(w->host->loop, &directories, w->host->name, removed, w);
    else
        removed(w, &directories);
}

void shutdown_advance(struct host_world *w)
{
    bool quiet = streams_are_closed(&w->streams);

    /* A rank whose batch is starting may be running already, and is owed its grace too. */
    if (w->stage == STAGE_GRACE && w->running == 0 && !rank_start_is_spawning(w))
        wait_for_strays(w);
    if (w->stage == STAGE_KILLED && w->running == 0) {
        if (ranks_linger(w))
            sweep(w); /* processes that outlived their rank have had the grace too */
        else
            wait_for_strays(w);
    }
    if (w->stage == STAGE_STRAYS &&
        (w->at_once || (quiet && !w->guests.count && !grace_is_owed(w))))
        sweep_strays(w);
    if (w->stage == STAGE_DRAINING && quiet && !world_tmpdir_await(w))
        remove_files(w);
}
