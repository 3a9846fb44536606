#include "pool/pooled_job.h"

#include "job/news.h"
#include "job/summary.h"
#include "placement/host_set.h"

void pooled_job_init(struct pooled_job *p, struct job_setup setup, bool exact,
                     const struct pooled_job_ops *ops)
{
    *p = (struct pooled_job){.setup = setup, .exact = exact, .ops = ops};
    p->setup.ops = &ops->job;
}

static const struct hosts *hosts_of(const struct pooled_job *p)
{
    return p->exact ? &p->setup.plan->hosts : &p->grant.hosts;
}

void pooled_job_fini(struct pooled_job *p)
{
    if (p->job)
        job_free(p->job);
    simple_job_free(p->simple);
    grant_fini(&p->grant);
    free(p->refusal);
}

void pooled_job_grant_take(struct pooled_job *p, struct grant grant)
{
    if (p->refusal || (p->job && job_stage(p->job) >= JOB_SHIP)) {
        grant_fini(&grant); /* the job was stopped while the grant was on its way */
        return;
    }
    grant_fini(&p->grant);
    p->grant = grant;
    p->has_slots = true;
    p->setup.number = grant.number;
    if (p->job)
        job_renumber(p->job, grant.number);
    else if (p->exact || !p->setup.plan->job.is_task)
        p->job = job_new(&p->setup);
}

static struct job_grant job_grant_of(const struct pooled_job *p, struct span up)
{
    return (struct job_grant){
        .hosts = hosts_of(p), .info = p->grant.info, .up = up, .pool = &p->grant.terms};
}

static struct job_grant simple_grant_of(const struct pooled_job *p)
{
    return job_grant_of(p, host_set_only_zero());
}

/* Makes the struct job, unless there are no slots yet or a simple job has succeeded. Returns
 * whether there is one. */
static bool need_job(struct pooled_job *p)
{
    if (p->simple && !simple_job_is_over(p->simple)) {
        struct job_grant grant = simple_grant_of(p);

        p->job = simple_job_promote(p->simple, &p->setup, &grant);
        p->simple = NULL;
    }
    if (!p->job && !p->simple && p->has_slots)
        p->job = job_new(&p->setup);
    return p->job;
}

bool pooled_job_take(struct pooled_job *p, const struct message *m)
{
    if (!p->has_slots)
        return true;
    if (m->host != NO_HOST && m->host >= hosts_of(p)->count)
        return false;
    if (m->type == MSG_NOTE) {
        output_note(p->setup.output, m->host == NO_HOST ? NULL : hosts_of(p)->v[m->host].name,
                    &m->note);
        return true;
    }

    struct job_grant grant = simple_grant_of(p);
    if (p->simple && simple_job_take(p->simple, &p->setup, &grant, m))
        return true;
    need_job(p);
    p->lost_host |= m->type == MSG_LOST;
    if (m->type == MSG_FAIL && p->unable_host == NO_HOST)
        p->unable_host = m->host;
    return job_take(p->job, m);
}

static void report_attempt(struct pooled_job *p)
{
    struct buf cause = {0};
    struct job_failure found;
    uint64_t lasted_ms = loop_now(p->setup.loop) - p->began_ms;

    p->has_attempt = false;
    if (!job_last_failure(p->job, &found, &cause)) {
        p->ops->attempt_ended(p->setup.ctx, NULL);
        return;
    }

    bool has_one_host = hosts_of(p)->count == 1;
    struct failure f = {.host = found.host,
                        .ran_nothing = found.cause == CAUSE_START && has_one_host,
                        .lasted_ms = (uint32_t)MIN(lasted_ms, UINT32_MAX),
                        .cause = buf_string(&cause)};
    if (found.cause == CAUSE_START)
        f.host = p->unable_host;
    else if ((found.cause == CAUSE_IDLE || found.cause == CAUSE_TIMEOUT) && has_one_host)
        f.host = 0;
    if (p->lost_host || found.is_final)
        f.host = NO_HOST;
    p->needs_new_slots |= f.host != NO_HOST && p->grant.has_other_hosts && !p->exact;
    p->ops->attempt_ended(p->setup.ctx, &f);
    buf_fini(&cause);
}

static void note_attempt(struct pooled_job *p)
{
    p->has_attempt = true;
    p->unable_host = NO_HOST;
    p->began_ms = loop_now(p->setup.loop);
}

static void start_attempt(struct pooled_job *p)
{
    struct buf hosts = {0};

    job_await_hosts(p->job, JOB_LAUNCH);
    if (p->has_attempt && p->ops->may_restart && !p->ops->may_restart(p->setup.ctx))
        return;
    if (p->has_attempt)
        report_attempt(p);
    if (p->lost_host || p->needs_new_slots) {
        p->has_slots = p->lost_host = p->needs_new_slots = false;
        job_hosts_gone(p->job);
        p->ops->renew(p->setup.ctx);
        return;
    }
    note_attempt(p);
    host_set_add(&hosts, 0, (uint32_t)p->grant.hosts.count);

    struct job_grant grant = job_grant_of(p, buf_span(&hosts));
    job_grant(p->job, &grant);
    buf_fini(&hosts);
}

/* False if the job needs a struct job. */
static bool advance_simple(struct pooled_job *p)
{
    struct job_grant grant = simple_grant_of(p);

    if (!p->simple && (p->simple = simple_job_start(&p->setup, &grant)))
        note_attempt(p);
    if (p->has_attempt)
        simple_job_advance(p->simple, &p->setup, &grant);
    if (p->has_attempt && simple_job_is_over(p->simple)) {
        p->has_attempt = false;
        p->ops->attempt_ended(p->setup.ctx, NULL);
    }
    return p->simple;
}

bool pooled_job_advance(struct pooled_job *p)
{
    if (!pooled_job_has_begun(p))
        return !p->refusal;
    if (!p->job && advance_simple(p))
        return !simple_job_is_over(p->simple);
    need_job(p);

    struct job *job = p->job;
    uint32_t before;
    do {
        before = job_stage_changes(job);
        if (job_stage(job) < JOB_SHIP && p->has_slots && !job_must_end(job))
            start_attempt(p);
        job_advance(job);
    } while (job_stage_changes(job) != before);
    if (job_stage(job) == JOB_OVER && p->has_attempt)
        report_attempt(p);
    return job_stage(job) != JOB_OVER;
}

bool pooled_job_has_begun(const struct pooled_job *p)
{
    return p->job || p->has_slots;
}

bool pooled_job_is_over(const struct pooled_job *p)
{
    return p->job ? job_stage(p->job) == JOB_OVER : p->simple && simple_job_is_over(p->simple);
}

uint64_t pooled_job_started_ms(const struct pooled_job *p)
{
    return p->job ? job_started_ms(p->job) : p->simple->started_ms;
}

void pooled_job_stop(struct pooled_job *p, enum cause cause, const struct error *why)
{
    if (need_job(p))
        job_stop(p->job, cause, why);
    else if (!p->refusal && !p->simple)
        p->refusal = error_dup(why);
}

void pooled_job_warn(struct pooled_job *p, const struct error *why)
{
    if (need_job(p))
        job_start_no_more(p->job, why);
    else
        pooled_job_stop(p, CAUSE_TIMEOUT, why);
}

int pooled_job_allocation_warning(const struct pooled_job *p)
{
    return p->job ? job_allocation_warning(p->job) : 0;
}

void pooled_job_abandon(struct pooled_job *p, const struct error *why)
{
    if (p->job && (job_stage(p->job) == JOB_OVER || !p->has_slots) &&
        job_ending(p->job) != ENDING_NONE)
        return;
    pooled_job_stop(p, CAUSE_HOST_LOST, why);
    if (p->job) {
        p->has_slots = false;
        job_hosts_gone(p->job);
    }
}

struct error pooled_job_verdict(const struct pooled_job *p)
{
    return p->job ? job_verdict(p->job) : p->refusal ? *p->refusal : (struct error){0};
}
