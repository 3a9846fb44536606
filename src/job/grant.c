#include "job/grant.h"

#include "job/mpir.h"

static struct hosts copy_of(const struct hosts *from)
{
    struct hosts copy = {0};
    struct error ignored; /* each name was accepted when it entered FROM */

    for (size_t i = 0; i < from->count; i++)
        hosts_add(&copy, &from->v[i], &ignored);
    free(copy.order); /* FROM may name a host more than once */
    copy.order = NULL;
    copy.mentions = 0;
    for (size_t i = 0; i < from->mentions; i++)
        *PUSH(copy.order, copy.mentions) = from->order[i];
    return copy;
}

static void apply_pool_terms(struct job *job, const struct pool_terms *terms)
{
    struct job_config *config = &job->plan.job;

    if (config->binding.divide) { /* the ranks share out their slots, and not the whole host */
        config->binding.divide = false;
        config->binding.width = terms->cpus_each;
    }
    config->slot_cpus = terms->cpus_each;
    config->ends_unasked = job->plan.hosts.count == 1 && !job->plan.options->restarts;
    job->plan.tree.host_ms = terms->host_ms;
    job->plan.tree.reattach.port = terms->reattach_port;
}

void grant_apply(struct job *job, const struct job_grant *grant)
{
    struct plan before = job->plan;

    hosts_fini(&before.hosts);
    job->plan = *job->request;
    job->plan.options = before.options;
    job->plan.other_apps = before.other_apps;
    job->plan.hosts = copy_of(grant->hosts);
    job->plan.job.hold = mpir_is_attached();
    if (grant->pool)
        apply_pool_terms(job, grant->pool);
    job->context.active = grant->active;
    job->context.nactive = grant->nactive;
}
