#include "job/queries.h"

#include "blame/blame.h"
#include "blame/words.h"
#include "job/state.h"

uint32_t job_id(const struct job *job)
{
    return job->context.id;
}

enum job_stage job_stage(const struct job *job)
{
    return job->stage;
}

uint32_t job_stage_changes(const struct job *job)
{
    return job->stage_changes;
}

enum job_ending job_ending(const struct job *job)
{
    return job->ending;
}

bool job_must_end(const struct job *job)
{
    return job->attempt.evidence.must_end;
}

bool job_has_lost_host(const struct job *job)
{
    return job->attempt.evidence.lost_host;
}

bool job_is_stopped(const struct job *job)
{
    return job->stopped;
}

bool job_is_shipping(const struct job *job)
{
    return job->stage == JOB_SHIP || job->context.growth == GROWTH_SHIPPING;
}

int job_interrupt(const struct job *job)
{
    return job->stop_cause == CAUSE_INTERRUPT ? job->stopped->status - STATUS_SIGNAL : 0;
}

uint32_t job_restarts(const struct job *job)
{
    return job->attempt.restart;
}

const struct rank_table *job_ranks(const struct job *job)
{
    return &job->attempt.ranks;
}

uint32_t job_blamed_host(const struct job *job)
{
    return job->blamed_host;
}

bool job_has_used_host(const struct job *job, uint32_t host)
{
    return host < job->attempt.ranks.nloads && job->attempt.ranks.loads[host].used;
}

bool job_may_restart_to_grow(const struct job *job)
{
    return job->plan.options->restarts && !job->plan.options->survive && !job_must_end(job) &&
           !job->attempt.evidence.warned;
}

const struct hosts *job_wanted_hosts(const struct job *job)
{
    return job->context.growth == GROWTH_AWAITING_HOSTS ? &job->plan.hosts : NULL;
}

int job_allocation_warning(const struct job *job)
{
    const struct deadlines *d = &job->deadlines;

    return d->has_warned && d->warns_of_allocation ? job->plan.options->warn_signal : 0;
}

/* Once the next attempt has been prepared, only the verdict and the host are left of the last. */
bool job_last_failure(const struct job *job, struct job_failure *out, struct buf *text)
{
    if (job->stage != JOB_OVER) {
        *out = (struct job_failure){.cause = job->blamed_host == NO_HOST ? CAUSE_IDLE : CAUSE_EXIT,
                                    .host = job->blamed_host};
        buf_puts(text, job->verdict);
        return true;
    }

    struct blame blame = blame_assign(&job->attempt.evidence);
    const struct observation *culprit = blame.culprit;
    if (!culprit)
        return false;

    bool is_rank = culprit->rank != NO_RANK;
    struct span gist = words_gist(culprit->death.words);
    *out = (struct job_failure){
        .cause = blame.cause,
        .host = is_rank ? culprit->host : NO_HOST,
        .is_final = is_rank && job->plan.options->is_final_status[culprit->error.status]};
    buf_puts(text, culprit->error.cause);
    if (gist.len)
        buf_printf(text, " (%.*s)", SPAN_ARG(gist));
    return true;
}
