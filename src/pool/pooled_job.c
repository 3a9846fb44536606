#include "pool/pooled_job.h"

#include "placement/host_set.h"

void pooled_job_fini(struct pooled_job *p)
{
    if (p->job)
        job_free(p->job);
    grant_fini(&p->grant);
}

bool pooled_job_grant(struct pooled_job *p, struct span grant)
{
    struct binding *b = &p->plan->job.binding;
    struct grant next;

    if (p->refusal.status || (p->job && p->job->stage >= JOB_SHIP))
        return true; /* it was stopped while this was on its way */
    if (!grant_decode(&next, grant) || (p->exact && next.hosts.count != p->plan->hosts.count)) {
        grant_fini(&next);
        return false;
    }
    grant_fini(&p->grant);
    p->grant = next;
    if (!p->exact)
        p->plan->hosts = next.hosts;
    if (b->divide) { /* the slots, and not the whole host */
        b->divide = false;
        b->width = next.cpus_each;
    }
    p->plan->job.slot_cpus = next.cpus_each;
    p->has_slots = true;
    p->plan->options->host_ms = next.host_ms;
    p->plan->tree.reattach.port = next.reattach_port;
    if (p->job)
        job_renumber(p->job, next.number);
    else
        p->job = job_new(p->loop, p->plan, p->output, p->input, next.number, &p->ops->job, p->ctx);
    return true;
}

bool pooled_job_take(struct pooled_job *p, const struct message *m)
{
    if (!p->has_slots)
        return true;
    if (m->host != NO_HOST && m->host >= p->plan->hosts.count)
        return false;
    if (m->type == MSG_NOTE) {
        output_note(p->output, m->host == NO_HOST ? NULL : p->plan->hosts.v[m->host].name,
                    &m->note);
        return true;
    }
    p->lost_host |= m->type == MSG_LOST;
    return job_take(p->job, m);
}

static void start_attempt(struct pooled_job *p)
{
    struct buf hosts = {0};

    job_enter(p->job, JOB_LAUNCH);
    if (p->lost_host) {
        p->has_slots = p->lost_host = false;
        job_hosts_gone(p->job);
        p->ops->renew(p->ctx);
        return;
    }
    p->plan->job.ends_unasked = p->grant.hosts.count == 1 && !p->plan->options->restarts;
    host_set_add(&hosts, 0, (uint32_t)p->grant.hosts.count);
    job_announce(p->job, buf_span(&hosts), p->grant.info);
    job_start(p->job);
    buf_fini(&hosts);
}

bool pooled_job_advance(struct pooled_job *p)
{
    struct job *job = p->job;
    enum job_stage before;
    uint32_t restart;

    if (!job)
        return !p->refusal.status;
    do {
        before = job->stage;
        restart = job->attempt.restart;
        if (job->stage < JOB_SHIP && p->has_slots && !job->attempt.evidence.must_end)
            start_attempt(p);
        job_advance(job);
    } while (job->stage != before || job->attempt.restart != restart);
    return job->stage != JOB_OVER;
}

void pooled_job_stop(struct pooled_job *p, enum cause cause, const struct error *why)
{
    if (p->job)
        job_stop(p->job, cause, why);
    else if (!p->refusal.status)
        p->refusal = *why;
}

void pooled_job_warn(struct pooled_job *p, const struct error *why)
{
    if (p->job && p->job->stage == JOB_RUN)
        attempt_note_warning(&p->job->attempt);
    else if (!p->job || !p->job->is_final)
        pooled_job_stop(p, CAUSE_TIMEOUT, why);
}

int pooled_job_allocation_warning(const struct pooled_job *p)
{
    const struct deadlines *d = p->job ? &p->job->deadlines : NULL;

    return d && d->has_warned && d->warns_of_allocation ? d->options->warn_signal : 0;
}

void pooled_job_abandon(struct pooled_job *p, const struct error *why)
{
    if (p->job && (p->job->stage == JOB_OVER || !p->has_slots) && p->job->is_final)
        return;
    pooled_job_stop(p, CAUSE_HOST_LOST, why);
    p->has_slots = false;
    if (p->job)
        job_hosts_gone(p->job);
}

struct error pooled_job_verdict(const struct pooled_job *p)
{
    return p->job ? job_verdict(p->job) : p->refusal;
}
