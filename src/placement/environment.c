#include "placement/environment.h"

#include <string.h>

#include "base/env.h"
#include "base/table.h"

/* This variable holds a fingerprint of each variable that muster guessed. It is named like an Open
 * MPI parameter because MPI_Comm_spawn passes just those on, the parent's guesses among them. */
#define GUESSES "OMPI_MCA_muster_guesses"

/* The variables that describe one host, and so do not travel. */
static const char of_one_host[] =
    "HOST HOSTNAME TMPDIR TMP TEMP SSH_* DISPLAY XAUTHORITY XDG_RUNTIME_DIR XDG_SESSION_* "
    "DBUS_SESSION_BUS_ADDRESS KRB5CCNAME "
    "CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES "
    "GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK "
    "SLURMD_NODENAME SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_SHARDS_ON_NODE SLURM_JOB_GPUS "
    "SLURM_STEP_GPUS SLURM_CPU_BIND* SLURM_MEM_BIND* SLURM_TOPOLOGY_ADDR* SLINGSHOT_SVC_IDS "
    "SLINGSHOT_DEVICES "
    "PBS_NODENUM PBS_VNODENUM PBS_TASKNUM PBS_MOMPORT OFFLOAD_DEVICES SGE_BINDING SGE_HGR_* "
    "LSB_BIND_CPU_LIST LSB_BIND_MEM_LIST CUDA_VISIBLE_DEVICES_ORIG "
    "JOB_COMPLETION_INDEX JOB_GLOBAL_INDEX LWS_WORKER_INDEX "
    "AWS_BATCH_JOB_NODE_INDEX BATCH_TASK_INDEX "
    "POD_IP POD_IPS POD_NAME POD_UID MY_POD_IP MY_POD_NAME MY_POD_UID MY_NODE_NAME K8S_POD_* "
    "K8S_NODE_* KUBERNETES_POD_* KUBERNETES_NODE_* VLLM_HOST_IP";

/* Kubernetes' manifests give these their Pod's own values. Elsewhere they may mean anything. */
static const char of_one_pod[] = "NODE_NAME NODE_IP HOST_IP HOST_IPS MY_HOST_IP MY_NODE_IP";

/* The rank numbers and sizes that another launcher may have given to muster itself. They are not
 * true of muster's ranks, for which rank/variables.c sets the right ones. */
static const char numbering[] =
    "RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE ROLE_RANK "
    "ROLE_WORLD_SIZE SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_NTASKS SLURM_NPROCS SLURM_GTIDS "
    "SLURM_TASK_PID SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE LSF_PM_TASKID "
    "PALS_RANKID PALS_LOCAL_RANKID PALS_LOCAL_SIZE PALS_NODEID MV2_COMM_WORLD_* MPIRUN_RANK "
    "ALPS_APP_PE FLUX_TASK_RANK FLUX_TASK_LOCAL_ID JSM_NAMESPACE_*";

/* The user's settings for libpmix. They match PMIX_* in the list below, but must travel. */
static const char pmix_settings[] =
    "PMIX_MCA_* PMIX_INSTALL_PREFIX PMIX_PREFIX PMIX_DESTDIR "
    "PMIX_LIBDIR PMIX_PKGLIBDIR PMIX_DATADIR PMIX_PKGDATADIR PMIX_SYSCONFDIR PMIX_DEBUG";

/* The variables by which another launcher connects a process to itself and to its peers. */
static const char wiring[] =
    "PMI_* PMIX_* MPI_LOCALRANKID MPI_LOCALNRANKS MPIR_CVAR_CH3_INTERFACE_HOSTNAME "
    "OMPI_COMM_WORLD_* OMPI_UNIVERSE_SIZE OMPI_NUM_APP_CTX OMPI_APP_CTX_NUM_PROCS OMPI_FIRST_RANKS "
    "OMPI_PARENT_PORT OMPI_FILE_LOCATION OMPI_MCA_ess* OMPI_MCA_pmix OMPI_MCA_orte_ess_* "
    "OMPI_MCA_orte_launch OMPI_MCA_orte_hnp_uri OMPI_MCA_orte_local_daemon_uri "
    "OMPI_MCA_orte_app_num OMPI_MCA_orte_num_nodes OMPI_MCA_orte_top_session_dir "
    "OMPI_MCA_orte_jobfam_session_dir OMPI_MCA_orte_precondition_transports";

/* A user may own these names, so they are dropped only inside another muster's rank. */
static const char of_an_outer_muster[] =
    "ROLE_* MASTER_ADDR MASTER_PORT TORCHELASTIC_* JAX_COORDINATOR_ADDRESS JAX_LOCAL_DEVICE_IDS";

/* Walks the entries that match a list of names as span_among takes it. An environment is long and
 * the list is short, so it looks for each name in turn. */
struct match {
    struct span names; /* that are left; the first is being looked for */
    size_t next;
};

static const char *next_match(const struct strv *env, struct match *at)
{
    for (; env->count && at->names.len; at->next = 0) {
        struct span rest = at->names, word = span_cut(&rest, ' ');
        bool is_prefix = word.len && word.ptr[word.len - 1] == '*';
        size_t length = word.len - is_prefix;

        for (size_t i = at->next; i < env->count; i++) {
            const char *entry = env->v[i];
            size_t same = 0;

            while (same < length && entry[same] == word.ptr[same])
                same++;
            if (same == length && (is_prefix || entry[same] == '=' || !entry[same])) {
                at->next = i + 1;
                return entry;
            }
        }
        at->names = rest;
    }
    return NULL;
}

bool environment_has_any(const struct strv *env, const char *names)
{
    return next_match(env, &(struct match){span_of(names)});
}

void environment_encode_matches(const struct strv *env, const char *names, struct buf *out)
{
    struct match at = {span_of(names)};

    for (const char *entry; (entry = next_match(env, &at));)
        buf_text(out, entry);
}

/* FLAGS has an element for each entry. Sets those of the matching entries to VALUE. */
static void flag_matches(const struct strv *env, const char *names, bool *flags, bool value)
{
    for (struct match at = {span_of(names)}; next_match(env, &at);)
        flags[at.next - 1] = value;
}

/* FLAGS must be all false. */
static void flag_wiring(const struct strv *env, bool *flags)
{
    flag_matches(env, wiring, flags, true);
    flag_matches(env, pmix_settings, flags, false);
    flag_matches(env, numbering, flags, true);
}

bool environment_is_wiring(const char *entry)
{
    bool flag = false;

    flag_wiring(&(struct strv){(char **)&entry, 1}, &flag);
    return flag;
}

static void flag_of_one_host(const struct strv *env, bool *flags)
{
    flag_matches(env, of_one_host, flags, true);
    if (environment_has_any(env, "KUBERNETES_SERVICE_HOST POD_IP POD_NAME"))
        flag_matches(env, of_one_pod, flags, true);
}

struct fingerprint {
    char text[sizeof "ffffffff,"];
};

static struct fingerprint fingerprint(const char *entry)
{
    struct fingerprint f = {"00000000,"};
    uint32_t hash = fnv1a(span_of(entry));

    for (size_t digit = 8; digit--; hash >>= 4) /* printf would slow a short task */
        f.text[digit] = "0123456789abcdef"[hash & 15];
    return f;
}

void environment_add_fingerprints(struct strv *env, size_t first, const char *name)
{
    struct buf marks = {0};

    for (size_t i = first; i < env->count; i++)
        buf_puts(&marks, fingerprint(env->v[i]).text);
    env_set(env, name, buf_string(&marks));
    buf_fini(&marks);
}

bool environment_has_fingerprint(const char *fingerprints, const char *entry)
{
    return strstr(fingerprints, fingerprint(entry).text);
}

void environment_mark_guesses(struct strv *env, size_t first)
{
    environment_add_fingerprints(env, first, GUESSES);
}

/* MARKS is the value of GUESSES, or NULL. A guess that a script has changed is the user's. */
static bool is_guess(const char *entry, const char *marks)
{
    return marks &&
           (span_is(env_name(entry), GUESSES) || environment_has_fingerprint(marks, entry));
}

void environment_drop_guesses(const struct strv *env, struct strv *out)
{
    const char *marks = env_get(env, GUESSES);

    for (size_t i = 0; i < env->count; i++)
        if (!is_guess(env->v[i], marks))
            strv_add(out, env->v[i]);
}

/* Whether an environment is that of another muster's rank, and what that muster guessed. */
struct outer_muster {
    bool exists;
    const char *guesses;
};

static struct outer_muster outer_muster_of(const struct strv *env)
{
    return (struct outer_muster){.exists = env_get(env, "MUSTER_RANK"),
                                 .guesses = env_get(env, GUESSES)};
}

static bool belongs_to_outer_muster(const char *entry, struct outer_muster outer)
{
    return is_guess(entry, outer.guesses) ||
           (outer.exists && span_among(env_name(entry), of_an_outer_muster));
}

void environment_for_job(const struct strv *launcher, struct strv *out)
{
    struct outer_muster outer = outer_muster_of(launcher);
    bool *left_out = xcalloc(launcher->count, sizeof *left_out);

    flag_wiring(launcher, left_out);
    flag_of_one_host(launcher, left_out);
    for (size_t i = 0; i < launcher->count; i++)
        if (!left_out[i] && !belongs_to_outer_muster(launcher->v[i], outer))
            strv_add(out, launcher->v[i]);
    free(left_out);
}

static bool is_hosts_own(const char *names, const char *entry)
{
    return names && span_among(env_name(entry), names) && !environment_is_wiring(entry);
}

static void inherit_listed(const struct strv *host, const struct strv *job, const char *list,
                           struct strv *out)
{
    const char *own = env_get(host, HOSTS_OWN_VARIABLES);
    bool *of_host = xcalloc(host->count, sizeof *of_host);
    struct table listed = {0};
    struct strv kept = {0};

    flag_of_one_host(host, of_host);
    for (size_t i = 0; i < host->count; i++)
        if (of_host[i] || is_hosts_own(own, host->v[i]))
            strv_add(out, host->v[i]);
    free(of_host);
    for (struct span rest = span_of(list); rest.len;)
        table_put(&listed, span_cut(&rest, ','), &listed);
    for (size_t i = 0; i < job->count; i++)
        if (table_get(&listed, env_name(job->v[i])))
            strv_add(&kept, job->v[i]);
    env_put_all(out, &kept);
    strv_fini(&kept);
    table_fini(&listed, NULL);
}

/* The job's variables replace most of the host's. That test comes first, so that few names are
 * searched for in the long lists above. */
static void inherit_all(const struct strv *host, const struct strv *job, struct strv *out)
{
    struct outer_muster outer = outer_muster_of(host);
    const char *own = env_get(host, HOSTS_OWN_VARIABLES);
    struct table given = {0};

    for (size_t i = 0; i < job->count; i++)
        if (!is_hosts_own(own, job->v[i]))
            table_put(&given, env_name(job->v[i]), job->v[i]);
    for (size_t i = 0; i < host->count; i++) {
        struct span name = env_name(host->v[i]);

        if (!table_get(&given, name) && !span_among(name, "MUSTER_*") &&
            !environment_is_wiring(host->v[i]) && !belongs_to_outer_muster(host->v[i], outer))
            strv_add(out, host->v[i]);
    }
    for (size_t i = 0; i < job->count; i++)
        if (table_get(&given, env_name(job->v[i])) == job->v[i])
            strv_add(out, job->v[i]);
    table_fini(&given, NULL);
}

void environment_for_ranks(const struct strv *host, const struct strv *job, const char *inherit,
                           struct strv *out)
{
    if (inherit && strcmp(inherit, "*") != 0)
        inherit_listed(host, job, inherit, out);
    else
        inherit_all(host, job, out);
}
