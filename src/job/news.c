#include "job/news.h"

#include "job/orders.h"
#include "placement/host_set.h"

/* Whether HOST has delivered all of the job's output and cleaned up, in a fleet that outlives the
 * job. */
static bool has_finished(const struct job *job, uint32_t host)
{
    return job->ending == ENDING_ON_HOSTS && !awaited_has(&job->awaited, host);
}

/* Whether the loss of HOST fails the attempt. The loss of a spare does not, and until the attempt
 * has started it is for the owner to judge. */
static bool is_needed(const struct job *job, uint32_t host)
{
    const struct job_context *context = &job->context;
    bool active = !context->active;

    for (size_t i = 0; context->active && i < context->nactive; i++)
        active |= context->active[i] == host;
    active = active || attempt_uses_host(&job->attempt, host); /* spawned ranks may use a spare */
    return active && job->stage >= JOB_SHIP && job->stage <= JOB_END &&
           host_set_has(buf_span(&context->hosts), host) && !has_finished(job, host);
}

static void note_loss(struct job *job, uint32_t host, enum loss loss, const struct error *why,
                      bool is_news)
{
    struct attempt *attempt = &job->attempt;
    uint64_t now = loop_now(job->context.loop);
    bool goes_on = job->plan.options->survive && job->stage >= JOB_RUN;

    if (goes_on && is_news)
        notice("%s", why->cause);
    evidence_note_loss(&attempt->evidence, host, loss, why, goes_on, now);
}

static void lose_hosts(struct job *job, const struct message *m)
{
    struct host_cursor at = host_set_all(buf_span(&job->context.hosts));
    struct error why = error_from_text(m->lost.why);
    uint32_t needed = NO_HOST, known = NO_HOST;
    struct buf left = {0};

    for (uint32_t host; host_set_next(&at, &host);) {
        bool lost = host_set_has(m->hosts, host);

        host_set_add(&left, host, !lost);
        known = lost ? host : known;
        if (lost && needed == NO_HOST && is_needed(job, host))
            needed = host;
    }
    if (needed != NO_HOST)
        note_loss(job, needed, m->lost.loss, &why, !m->lost.was_leaving);
    else if (known != NO_HOST && (job->stage == JOB_SHIP || job->stage == JOB_RUN))
        notice("%s; it was a spare", why.cause);
    buf_fini(&job->context.hosts);
    job->context.hosts = left;
    awaited_drop(&job->awaited, m->hosts);
    shipping_lose_hosts(&job->shipping, m->hosts);
    attempt_lose_hosts(&job->attempt, m->hosts, m->lost.loss);
}

void job_hosts_gone(struct job *job)
{
    shipping_lose_hosts(&job->shipping, buf_span(&job->context.hosts));
    buf_clear(&job->context.hosts);
    awaited_fini(&job->awaited);
    attempt_drop_worlds(&job->attempt);
    if (job->ending == ENDING_WITH_FLEET)
        job->ending = ENDING_ON_HOSTS;
}

bool job_take(struct job *job, const struct message *m)
{
    struct error why;

    switch (m->type) {
    case MSG_LOST:
        lose_hosts(job, m);
        return true;
    case MSG_LEAVING:
        why = error_from_text(m->error);
        if (is_needed(job, m->host))
            note_loss(job, m->host, LOSS_DEAD, &why, true);
        return true;
    case MSG_FAIL:
        why = error_from_text(m->error);
        if (m->world == job->context.id || rank_table_world(&job->attempt.ranks, m->world))
            job_fail(job, CAUSE_START, &why);
        return true;
    case MSG_ROLL_ANSWER:
        roll_call_note_answer(&job->attempt.roll_call, &job->attempt.evidence, m->host);
        return true;
    case MSG_SHIPPED:
        return shipping_take(&job->shipping, m);
    case MSG_REATTACHED:
        orders_repeat(job);
        return true;
    case MSG_PROGRESS:
        if (job->stage == JOB_RUN && !job->attempt.evidence.must_end)
            deadlines_take_progress(&job->deadlines, &job->attempt.ranks, m);
        return true;
    case MSG_STATUS:
        return surveys_take_answer(&job->surveys, m);
    case MSG_STDIN_TAKEN:
        if (job->input)
            input_take(job->input, m);
        return true;
    case MSG_STDOUT_END:
    case MSG_STDERR_END:
        if (m->world == job->context.id)
            awaited_take(&job->awaited, m->host);
        return attempt_take(&job->attempt, m);
    default:
        return attempt_take(&job->attempt, m);
    }
}

void job_trace_losses_to(struct job *job, uint32_t host, const struct error *why)
{
    evidence_trace_losses_to(&job->attempt.evidence, host, why);
}
