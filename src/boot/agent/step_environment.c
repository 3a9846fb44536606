#include "boot/agent/step_environment.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "link/key.h"
#include "placement/environment.h"

#define SENT "MUSTER_STEP_SENT"       /* fingerprints of the variables that srun was given */
#define LAUNCHERS "MUSTER_LAUNCHERS_" /* before the name of a fact about the launcher's host */

enum { CPU_SETS = 8, SENT_MAX = 10000 /* Linux limits one variable to 128 KiB */ };

/* srun reads each of these with _HET_GROUP_n after it too. The ranks still get the launcher's. */
static const char requests[] =
    "SLURM_NTASKS* SLURM_NPROCS* SLURM_CPUS_PER_* SRUN_CPUS_PER_TASK* SLURM_TRES_* SLURM_GPUS* "
    "SLURM_GPU_BIND* SLURM_GRES* SLURM_STEP_GRES SLURM_MEM_PER_* SLURM_MEM_BIND* SLURM_CPU_BIND* "
    "SLURM_THREADS_PER_CORE* SLURM_HINT* SLURM_EXACT* SLURM_EXCLUSIVE* SLURM_OVERCOMMIT* "
    "SLURM_DISTRIBUTION* SLURM_HOSTFILE SLURM_BCAST* SLURM_SEND_LIBS SLURM_LABELIO* "
    "SLURM_UNBUFFEREDIO* SLURM_STDINMODE* SLURM_STDOUTMODE* SLURM_STDERRMODE* SRUN_INPUT* "
    "SRUN_OUTPUT* SRUN_ERROR*";

static const char of_this_host[] = "HOST HOSTNAME SLURM_JOB_GPUS SLURM_STEP_GPUS";
#define VISIBLE_GPUS "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK"

/* These change on the way for reasons that say nothing about the host: srun describes the daemons'
 * step in them, or sh and the script that it runs (boot/agent/script.c) use them. */
static const char changed_in_passing[] =
    "SLURM_* SRUN_* MUSTER_* PWD OLDPWD SHLVL _ IFS OPTIND PS1 PS2 PS4 SHELLOPTS BASH* "
    "a d f m n s";

static void describe_launchers_host(const struct strv *env, struct strv *out)
{
    const char *node = env_get(env, "SLURMD_NODENAME");
    cpu_set_t cpus[CPU_SETS] = {0};
    struct buf hex = {0};

    if (!node)
        return;
    env_set(out, LAUNCHERS "NODE", node);
    for (size_t i = 0; i < env->count; i++)
        if (span_among(env_name(env->v[i]), VISIBLE_GPUS))
            strv_add_take(out, xformat(LAUNCHERS "%s", env->v[i]));
    if (sched_getaffinity(0, sizeof cpus, cpus) == 0) {
        buf_hex(&hex, BYTES_OF(cpus));
        env_set(out, LAUNCHERS "CPUS", buf_string(&hex));
    }
    buf_fini(&hex);
}

void step_environment_prepare(struct strv *env)
{
    bool slurm_chose_gpus = environment_has_any(env, "SLURM_JOB_GPUS SLURM_STEP_GPUS");
    struct strv out = {0};

    for (size_t i = 0; i < env->count; i++) {
        struct span name = env_name(env->v[i]);

        if (!span_among(name, requests) && !span_among(name, of_this_host) &&
            !(slurm_chose_gpus && span_among(name, VISIBLE_GPUS)))
            strv_add(&out, env->v[i]);
    }
    if (out.count <= SENT_MAX)
        environment_add_fingerprints(&out, 0, SENT);
    describe_launchers_host(env, &out);
    strv_fini(env);
    *env = out;
}

static void note_changed_variables(const char *sent)
{
    struct buf names = {0};

    for (char **entry = environ; *entry; entry++)
        if (!span_among(env_name(*entry), changed_in_passing) &&
            !environment_has_fingerprint(sent, *entry))
            buf_printf(&names, "%.*s ", SPAN_ARG(env_name(*entry)));
    setenv(HOSTS_OWN_VARIABLES, buf_string(&names), 1);
    buf_fini(&names);
}

static void take_over_from_launcher(void)
{
    const char *hex = getenv(LAUNCHERS "CPUS");
    cpu_set_t cpus[CPU_SETS];

    if (hex && hex_decode(span_of(hex), cpus, sizeof cpus))
        sched_setaffinity(0, sizeof cpus, cpus);
    for (struct span rest = SPAN(VISIBLE_GPUS); rest.len;) {
        struct span word = span_word(&rest);
        char *saved = xformat(LAUNCHERS "%.*s", SPAN_ARG(word));
        const char *name = saved + strlen(LAUNCHERS), *value = getenv(saved);

        if (value)
            setenv(name, value, 1);
        else
            unsetenv(name);
        free(saved);
    }
}

void step_environment_receive(void)
{
    const char *node = getenv("SLURMD_NODENAME"), *launchers = getenv(LAUNCHERS "NODE");

    if (getenv(SENT))
        note_changed_variables(getenv(SENT));
    if (node && launchers && strcmp(node, launchers) == 0)
        take_over_from_launcher();
}
