#include "launcher/sole_job.h"

#include "base/text.h"

#include <signal.h>

#include "job/news.h"
#include "job/summary.h"

void sole_job_note_failed_host(struct sole_job *s, enum cause cause, const struct error *why)
{
    if (fleet_is_short_of_hosts(s->fleet))
        job_fail(s->job, cause, why);
    else
        notice("%s", why->cause);
}

static bool deliver(void *ctx, const struct message *m)
{
    struct sole_job *s = ctx;

    if (checks_take(s->checks, m))
        return true;
    if ((m->type == MSG_LOST || m->type == MSG_LEAVING) && job_stage(s->job) < JOB_SHIP &&
        s->ops->awaits_hosts(s)) {
        struct error why = error_from_text(m->type == MSG_LOST ? m->lost.why : m->error);

        sole_job_note_failed_host(s, CAUSE_HOST_LOST, &why);
    }
    if (m->type == MSG_NOTE)
        output_note(s->output, s->fleet->roster.names.v[m->host], &m->note);
    else if (m->type == MSG_SIGNALLED)
        job_signal(s->job, m->signal);
    else
        return s->ops->take(s, m);
    return true;
}

static size_t backlog(void *ctx, enum lane lane)
{
    return output_backlog(((struct sole_job *)ctx)->output, lane);
}

static bool unreached(void *ctx, uint32_t host, const struct error *why)
{
    struct sole_job *s = ctx;

    if (host != NO_HOST)
        return s->ops->unreached(s, host, why);
    job_fail(s->job, CAUSE_START, why);
    return false;
}

static void send_to_fleet(void *ctx, const struct message *m)
{
    fleet_send(((struct sole_job *)ctx)->fleet, m);
}

static bool is_congested(void *ctx, enum lane lane)
{
    return fleet_is_congested(((struct sole_job *)ctx)->fleet, lane);
}

static bool has_other_wait(const struct sole_job *s)
{
    return s->ops->other_wait && !s->ops->awaits_hosts(s);
}

static void describe_wait(void *ctx, struct buf *out)
{
    const struct sole_job *s = ctx;

    size_t testing = checks_count(s->checks, HEALTH_TESTING);

    if (testing)
        buf_printf(out, "the checks of %zu host%s", testing, plural(testing));
    else if (has_other_wait(s))
        buf_puts(out, s->ops->other_wait);
    else
        fleet_describe_missing(s->fleet, out);
}

static void list_spares(void *ctx, struct strv *names)
{
    const struct sole_job *s = ctx;

    if (s->ops->list_spares)
        s->ops->list_spares(s, names);
}

static bool describe_progress(void *ctx, struct buf *out)
{
    const struct sole_job *s = ctx;

    job_describe_wait(s->job, out);
    return job_stage(s->job) == JOB_JOIN;
}

void sole_job_init(struct sole_job *s, const struct sole_job_setup *setup,
                   const struct sole_job_ops *ops)
{
    static const struct fleet_ops fleet_ops = {
        .deliver = deliver, .backlog = backlog, .unreached = unreached};
    static const struct job_ops job_ops = {.send = send_to_fleet,
                                           .is_congested = is_congested,
                                           .describe_wait = describe_wait,
                                           .list_spares = list_spares};

    *s = (struct sole_job){.ops = ops, .output = setup->output};
    s->fleet = fleet_new(setup->loop, setup->plan, setup->access, &fleet_ops, s);
    s->checks = checks_new(s->fleet, &ops->checks, s);
    s->job = job_new(&(struct job_setup){.loop = setup->loop,
                                         .plan = setup->plan,
                                         .output = setup->output,
                                         .input = setup->input,
                                         .number = 1,
                                         .may_gain_hosts = !fleet_hosts_volunteer(s->fleet),
                                         .ops = &job_ops,
                                         .ctx = s});
    s->progress = (struct progress){
        .loop = setup->loop, .output = setup->output, .describe = describe_progress, .ctx = s};
    job_await_hosts(s->job, fleet_hosts_volunteer(s->fleet) ? JOB_JOIN : JOB_LAUNCH);
}

void sole_job_fini(struct sole_job *s)
{
    job_free(s->job);
    checks_free(s->checks);
    fleet_free(s->fleet);
}

bool sole_job_can_start(struct sole_job *s)
{
    struct fleet *f = s->fleet;

    fleet_advance(f);
    if (f->stage == FLEET_GATHERING || f->stage >= FLEET_ENDING || job_must_end(s->job))
        return false;
    if (!s->has_gathered) {
        job_await_hosts(s->job, JOB_LAUNCH);
        job_count_restarts(s->job, f->source.prior_attempts);
    }
    s->has_gathered = true;
    return true;
}

static void end_fleet_with_job(struct sole_job *s)
{
    bool stopped = job_is_stopped(s->job);

    if (s->fleet->stage == FLEET_OVER ||
        (s->fleet->stage == FLEET_ENDING && s->insisted == stopped))
        return;
    job_await_fleet(s->job);
    s->insisted = stopped;
    fleet_end(s->fleet, stopped ? END_SURELY : END_PATIENTLY);
}

static void step(struct sole_job *s)
{
    s->ops->step(s);
    if (job_ending(s->job) != ENDING_NONE && !s->keeps_fleet)
        end_fleet_with_job(s);
    fleet_advance(s->fleet);
    if (s->fleet->stage == FLEET_OVER && job_ending(s->job) == ENDING_WITH_FLEET) {
        job_hosts_gone(s->job);
        job_advance(s->job);
    }
}

bool sole_job_advance(struct sole_job *s)
{
    uint32_t before;

    do {
        before = job_stage_changes(s->job);
        step(s);
    } while (job_stage_changes(s->job) != before || job_is_due_to_end(s->job));
    progress_set(&s->progress, job_stage(s->job) < JOB_RUN && !has_other_wait(s));
    return job_stage(s->job) != JOB_OVER;
}

void sole_job_kill(struct sole_job *s)
{
    job_kill(s->job);
    if (s->fleet->stage != FLEET_OVER)
        job_await_fleet(s->job);
    s->insisted = true;
    fleet_end(s->fleet, END_AT_ONCE);
}

/* In an elastic job, a SIGTERM to the launcher is an eviction: the other hosts wait for a new one.
 */
void sole_job_say_goodbye(struct sole_job *s, const struct error *verdict)
{
    const struct options *o = s->fleet->plan->options;

    fleet_say_goodbye(s->fleet, verdict,
                      o->elastic && job_restarts(s->job) < o->restarts &&
                          job_interrupt(s->job) == SIGTERM);
}
