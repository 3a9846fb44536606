#include "daemon/rank_env.h"

#include "base/env.h"
#include "daemon/frameworks.h"
#include "daemon/pmi_server.h"
#include "daemon/readings.h"
#include "placement/intel_platform.h"
#include "pmi/apps.h"
#include "pmi/modex.h"
#include "rank/steering.h"
#include "rank/threads.h"
#include "rank/variables.h"

/* PMI clients use PMI_FD if it is set, even when a wrapper has closed that descriptor. So a rank
 * gets either PMI_FD or PMI_PORT, never both. */
static void wire_pmi(const struct host_world *w, struct strv *env)
{
    const char *wish = env_get(env, "MUSTER_PMI_PORT");

    if (wish && wish[0] && !span_is(span_of(wish), "0"))
        env_put_take(env, xformat("PMI_PORT=127.0.0.1:%u", pmi_server_world_port(w)));
    else
        env_set(env, "PMI_FD", "3");
    if (w->plan->parent_name)
        env_set(env, "PMI_SPAWNED", "1");
    env_default(env, "MPIR_CVAR_PMI_VERSION", "1");
}

static void describe_apps(const struct apps *apps, struct strv *env)
{
    struct buf sizes = {0}, firsts = {0};

    pmi_describe_apps(apps, &sizes, &firsts);
    env_set_number(env, "OMPI_NUM_APP_CTX", (uint32_t)apps->count);
    env_set(env, "OMPI_APP_CTX_NUM_PROCS", buf_string(&sizes));
    env_set(env, "OMPI_FIRST_RANKS", buf_string(&firsts));
    buf_fini(&sizes);
    buf_fini(&firsts);
}

/* Sets the variables by which MPI libraries find this daemon. docs/mpi-libraries.md gives the
 * reason for each of these, and for each variable in guess(). */
static void wire(const struct host_world *w, struct strv *env)
{
    const struct local_host *host = w->host;
    const struct world *world = w->plan;

    wire_pmi(w, env);

    env_set(env, "PMIX_NAMESPACE", world->name);
    env_put_take(env,
                 xformat("PMIX_SERVER_URI21=muster.0;tcp4://127.0.0.1:%u", pmi_server_port(host)));
    env_set(env, "PMIX_VERSION", "4.1.0");
    env_set(env, "PMIX_GDS_MODULE", "hash");
    env_set(env, "PMIX_HOSTNAME", host->name);
    env_set(env, "PMIX_SECURITY_MODE", "native");
    env_set(env, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");

    env_set(env, "OMPI_MCA_schizo", "ompi");
    env_set(env, "OMPI_MCA_orte_bound_at_launch", "1");
    env_set(env, "OMPI_MCA_orte_precondition_transports", world->fabric);
    env_set_number(env, "OMPI_UNIVERSE_SIZE", world->universe);
    describe_apps(&world->apps, env);
}

static void guess(const struct host_world *w, bool crowded, struct program *p)
{
    const char *shared_memory = w->shared_memory;
    struct intel_platform intel = intel_platform();

    if (intel.tuning)
        env_set(&p->guesses, "I_MPI_PLATFORM", intel.tuning);
    if (intel.transport)
        env_set(&p->guesses, "I_MPI_SHM", intel.transport);
    if (w->plan->size > COLLECT_MAX)
        steering_keep_rank_order(p);
    if (shared_memory) {
        env_set(&p->guesses, "I_MPI_SHM_FILE_PREFIX_4K", shared_memory);
        env_set(&p->guesses, "UCX_POSIX_DIR", shared_memory);
        env_set(&p->guesses, "OMPI_MCA_btl_vader_backing_directory", shared_memory);
        env_set(&p->guesses, "OMPI_MCA_btl_sm_backing_directory", shared_memory);
    }
    if (crowded) {
        env_set(&p->guesses, "OMPI_MCA_mpi_yield_when_idle", "1");
        env_set(&p->guesses, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1");
        env_set(&p->guesses, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "100");
        env_set(&p->guesses, "I_MPI_THREAD_YIELD", "2");
    }
}

static void describe_job(const struct host_world *w, struct strv *env)
{
    const struct world *world = w->plan;

    env_set(env, "MUSTER_HOSTNAME", w->host->name);
    env_set(env, "MUSTER_HEAD_ADDR", address_format(&world->head).text);
    env_set_number(env, "MUSTER_HEAD_PORT", world->head_port);
    env_set_number(env, "MUSTER_RESTART", world->restart);
    env_set_number(env, "TORCHELASTIC_RESTART_COUNT", world->restart);
    env_set_number(env, "TORCHELASTIC_MAX_RESTARTS", w->job->config.max_restarts);
    env_default_master(env, address_format(&world->master).text, world->master_port);
    env_default(env, "GFORTRAN_UNBUFFERED_PRECONNECTED", "y");
}

void rank_env_add_world(const struct host_world *w, bool crowded, struct program *p)
{
    describe_job(w, &p->env.env);
    /* torchrun offers no PMI, so a rank that loads an MPI library is a world of one. */
    p->env.without_mpi = w->job->config.as_torchrun;
    if (!p->env.without_mpi) {
        wire(w, &p->env.env);
        frameworks_add_variables(w, &p->env.env);
    }
    guess(w, crowded, p);
}

/* Divides the host's cores among unbound ranks. All ranks that run on the host count, and in a pool
 * a rank gets at most its slot's CPUs. Returns 0 if one rank has the host to itself. */
static uint32_t threads_of_unbound_ranks(const struct host_world *w, const struct cpus *allowed)
{
    const struct job_config *config = &w->job->config;
    uint64_t ranks = w->count + (config->slot_cpus ? 0 : w->host->running);
    uint64_t cores = w->host->info.cpus;

    if (config->slot_cpus && ranks == 1 && config->slot_cpus >= cores)
        return 0;
    if (!config->slot_cpus) {
        if (ranks == 1)
            return 0;
        cores = ranks < cpus_count(allowed) ? threads_capacity("", allowed, &config->binding) : 1;
    }

    uint64_t quota = recent_cpu_quota(w->host), share = MAX(MIN(cores, quota) / ranks, 1);
    return (uint32_t)(config->slot_cpus ? MIN(share, config->slot_cpus) : share);
}

uint32_t rank_env_threads(const struct host_world *w, const struct host_affinity *affinity,
                          const char *const *pins, const struct cpus *allowed)
{
    uint32_t share;

    if (world_is_helpers(w->plan) || (w->job->config.leaves_threads && !w->job->config.slot_cpus))
        return 0;
    if (threads_of_bound_ranks("", affinity, pins, &share))
        return share;
    return threads_of_unbound_ranks(w, allowed);
}
