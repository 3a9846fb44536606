#include "daemon/frameworks.h"

#include <unistd.h>

#include "base/env.h"
#include "link/net.h"
#include "rank/gpus.h"

/* Returns how many GPUs each rank has to itself, or 0 if ranks share them. */
static size_t count_own_gpus(const struct host_world *w, const struct strv *env)
{
    struct gpus gpus;

    /* The search takes a while, so it is left out for tasks and on hosts with no GPU driver. */
    if (world_binding(w)->gpus || w->count > 1 || w->job->config.is_task ||
        (access("/dev/nvidiactl", F_OK) < 0 && access("/dev/kfd", F_OK) < 0))
        return world_binding(w)->gpus;
    gpus_find(&gpus, "", env);

    size_t count = gpus.count;
    gpus_fini(&gpus);
    return count;
}

/* JAX reads its rank from Open MPI's variables if OMPI_MCA_orte_hnp_uri exists. That variable is
 * empty here, which Open MPI takes as unset, so JAX gets its coordinator from a variable of its
 * own. JAX gives a process only the GPU whose number is its local rank, unless it is told others.
 */
static void describe_to_jax(const struct host_world *w, struct strv *env)
{
    const struct address *host = &w->plan->master;
    const char *port = env_get(env, "JAX_COORDINATOR_PORT");
    struct buf text = {0};

    env_set(env, "OMPI_MCA_orte_hnp_uri", "");
    buf_printf(&text, host->size == 4 ? "%s:" : "[%s]:", address_format(host).text);
    if (port && *port)
        buf_puts(&text, port);
    else
        buf_decimal(&text, net_side_port(w->plan->master_port, PORT_FOR_JAX));
    env_default(env, "JAX_COORDINATOR_ADDRESS", buf_string(&text));

    buf_clear(&text);
    for (size_t gpu = 0, count = count_own_gpus(w, env); gpu < count; gpu++)
        buf_printf(&text, "%s%zu", gpu ? "," : "", gpu);
    if (text.len)
        env_default(env, "JAX_LOCAL_DEVICE_IDS", buf_string(&text));
    buf_fini(&text);
}

void frameworks_add_variables(const struct host_world *w, struct strv *env)
{
    describe_to_jax(w, env);
    /* With this, Lightning checks its `devices` against the job. "none" is torchrun's default. */
    env_default(env, "TORCHELASTIC_RUN_ID", "none");
}
