#include "job/deadlines.h"

#include "base/log.h"
#include "tree/message.h"

static void expire_timeout(const struct deadlines *d)
{
    struct error why;

    fail(&why, "the job reached its --timeout of %g s", d->options->timeout_ms / 1000.0);
    why.status = STATUS_TIMEOUT;
    d->ops->expired(d->ctx, CAUSE_TIMEOUT, &why);
}

static void expire_idle(const struct deadlines *d)
{
    struct error why = watchdog_error(&d->watchdog);

    d->ops->expired(d->ctx, CAUSE_IDLE, &why);
}

static bool asks_relay(const struct deadlines *d)
{
    return d->ops->ask_relay && d->ops->ask_relay(d->ctx);
}

static void out_of_time(void *ctx)
{
    struct deadlines *d = ctx;

    if (!(d->timeout_is_due = asks_relay(d)))
        expire_timeout(d);
}

static void idle_too_long(void *ctx)
{
    struct deadlines *d = ctx;

    if (!(d->idle_is_due = asks_relay(d)))
        expire_idle(d);
}

void deadlines_confirm(struct deadlines *d, uint64_t stopped_ms)
{
    d->owed_ms += stopped_ms;
    if (stopped_ms) {
        d->idle_is_due = false;
        watchdog_excuse(&d->watchdog);
    }
    if (d->timeout_is_due && d->owed_ms) {
        timer_start(&d->timeout, d->loop, d->owed_ms, out_of_time, d);
        d->owed_ms = 0;
    } else if (d->timeout_is_due) {
        expire_timeout(d);
    }
    if (d->idle_is_due)
        expire_idle(d);
    d->timeout_is_due = d->idle_is_due = false;
}

static void warn(void *ctx)
{
    struct deadlines *d = ctx;

    d->has_warned = true;
    notice("sending %s to the ranks, since the job's time is nearly up",
           signal_name(d->options->warn_signal));
    d->ops->warn(d->ctx, d->options->warn_signal);
}

static void say_that_no_end_is_known(void)
{
    static bool said; /* once is enough for all the tasks of a file */

    if (!said)
        notice("ignoring --warn-signal: there is no --timeout, and no batch system has said when "
               "the job ends");
    said = true;
}

void deadlines_start(struct deadlines *d, struct loop *loop, const struct options *o,
                     const struct deadline_ops *ops, void *ctx)
{
    uint64_t allocated = o->warn_signal ? allocation_left_ms() : 0;
    uint64_t left = o->timeout_ms ? MIN(o->timeout_ms, allocated) : allocated;

    *d = (struct deadlines){.loop = loop, .options = o, .ops = ops, .ctx = ctx};
    d->watchdog = (struct watchdog){.loop = loop, .options = o, .expired = idle_too_long, .ctx = d};
    d->warns_of_allocation = left == allocated;
    if (o->timeout_ms)
        timer_start(&d->timeout, loop, o->timeout_ms, out_of_time, d);
    if (left == UINT64_MAX)
        say_that_no_end_is_known();
    else if (o->warn_signal && left <= o->warn_ms)
        notice("ignoring --warn-signal: the job has only %g s in all", (double)left / 1000);
    else if (o->warn_signal)
        timer_start(&d->warning, loop, left - o->warn_ms, warn, d);
}

void deadlines_stop(struct deadlines *d)
{
    timer_stop(&d->timeout);
    timer_stop(&d->warning);
    d->timeout_is_due = false;
    deadlines_note_no_ranks(d);
}

void deadlines_note_ranks_started(struct deadlines *d)
{
    watchdog_start(&d->watchdog);
}

void deadlines_take_progress(struct deadlines *d, const struct rank_table *ranks,
                             const struct message *m)
{
    d->idle_is_due &= m->progress.news == PROGRESS_STALLED;
    watchdog_take(&d->watchdog, ranks, m);
}

void deadlines_note_no_ranks(struct deadlines *d)
{
    watchdog_stop(&d->watchdog);
    d->idle_is_due = false;
}
