#include "job/watchdog.h"

static bool is_starting(const struct watchdog *w)
{
    return !w->has_progressed && w->options->startup_ms;
}

static uint64_t limit_ms(const struct watchdog *w)
{
    return is_starting(w) ? w->options->startup_ms : w->options->idle_ms;
}

/* A host looks only now and then, so its news may come this much late. */
static uint64_t lateness_ms(const struct watchdog *w)
{
    return 2 * (uint64_t)(w->options->idle_ms ? w->options->idle_ms : limit_ms(w)) / IDLE_LOOKS;
}

void watchdog_excuse(struct watchdog *w)
{
    bool hosts_judge = w->has_progressed && w->options->progress.kind == PROGRESS_HEARTBEAT;

    xreplace(&w->first_stalled, NULL);
    w->excused_until_ms = loop_now(w->loop) + w->options->idle_ms;
    if (w->watching && limit_ms(w) && !hosts_judge)
        timer_start(&w->timer, w->loop, limit_ms(w) + lateness_ms(w), w->expired, w->ctx);
    else
        timer_stop(&w->timer);
}

void watchdog_start(struct watchdog *w)
{
    w->watching = true;
    w->has_progressed = false;
    watchdog_excuse(w);
}

void watchdog_stop(struct watchdog *w)
{
    w->watching = false;
    watchdog_excuse(w);
}

/* The other hosts get time to report a rank that stopped even earlier. */
static void note_stall(struct watchdog *w, const char *rank, uint64_t quiet_ms)
{
    int64_t last_beat_ms = (int64_t)(loop_now(w->loop) - quiet_ms);

    if (loop_now(w->loop) < w->excused_until_ms)
        return;
    if (!w->first_stalled)
        timer_start(&w->timer, w->loop, lateness_ms(w), w->expired, w->ctx);
    if (!w->first_stalled || last_beat_ms < w->first_stalled_ms) {
        xreplace(&w->first_stalled, rank);
        w->first_stalled_ms = last_beat_ms;
    }
}

void watchdog_take(struct watchdog *w, const struct rank_table *ranks, const struct message *m)
{
    const struct world_record *world = rank_table_world(ranks, m->world);
    struct msg_progress progress = m->progress;

    /* A helper that keeps logging must not hide a hang of the ranks. */
    if (!w->watching || !world || world_is_helpers(world->plan) ||
        progress.rank >= world->plan->size)
        return;
    w->has_progressed |= progress.news == PROGRESS_MADE;
    if (progress.news == PROGRESS_STALLED)
        note_stall(w, rank_table_name(ranks, world, progress.rank), progress.quiet_ms);
    else
        watchdog_excuse(w);
}

struct error watchdog_error(const struct watchdog *w)
{
    const struct progress_rule *rule = &w->options->progress;
    struct error why;

    switch (rule->kind) {
    case PROGRESS_ANY:
        fail(&why, "no rank wrote output or touched $MUSTER_HEARTBEAT");
        break;
    case PROGRESS_HEARTBEAT:
        if (w->first_stalled)
            fail(&why, "%s was the first to stop touching $MUSTER_HEARTBEAT, and has not done so",
                 w->first_stalled);
        else
            fail(&why, "no rank touched $MUSTER_HEARTBEAT");
        break;
    case PROGRESS_LINE:
        fail(&why, "no rank wrote a line that matches '%s'", rule->text);
        break;
    case PROGRESS_FILE:
        fail(&why, "%s did not change", rule->text);
        break;
    }
    fail(&why, "%s for the %s of %g s", why.cause,
         is_starting(w) ? "--startup-timeout" : "--idle-timeout", (double)limit_ms(w) / 1000);
    why.status = STATUS_TIMEOUT;
    return why;
}
