#include "job/grant.h"

#include "job/mpir.h"

struct plan grant_initial_plan(const struct job_setup *setup)
{
    struct plan plan = *setup->plan;

    if (setup->options)
        plan.options = setup->options;
    plan.other_apps = setup->apps;
    plan.hosts = (struct hosts){0};
    return plan;
}

void grant_apply_terms(struct plan *plan, const struct pool_terms *terms)
{
    struct job_config *config = &plan->job;

    if (config->binding.divide) { /* the ranks share out their slots, and not the whole host */
        config->binding.divide = false;
        config->binding.width = terms->cpus_each;
    }
    config->slot_cpus = terms->cpus_each;
    config->ends_unasked = plan->hosts.count == 1 && !plan->options->restarts;
    plan->tree.host_ms = terms->host_ms;
    plan->tree.reattach.port = terms->reattach_port;
}

void grant_apply(struct job *job, const struct job_grant *grant)
{
    struct plan before = job->plan;

    hosts_fini(&before.hosts);
    job->plan = *job->request;
    job->plan.options = before.options;
    job->plan.other_apps = before.other_apps;
    hosts_copy(&job->plan.hosts, grant->hosts);
    job->plan.job.hold = mpir_is_attached();
    if (grant->pool)
        grant_apply_terms(&job->plan, grant->pool);
    job->context.active = grant->active;
    job->context.nactive = grant->nactive;
}
