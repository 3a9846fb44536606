#include "placement/allocation.h"

#include <string.h>

#include "base/env.h"
#include "base/log.h"
#include "placement/hostfile.h"

static const char *either(const struct strv *env, const char *name, const char *other)
{
    return env_get(env, name) ? env_get(env, name) : env_get(env, other);
}

static const char *slurm_nodes(const struct strv *env)
{
    return either(env, "SLURM_JOB_NODELIST", "SLURM_NODELIST");
}

enum scheduler allocation_detect(const struct strv *env)
{
    if (slurm_nodes(env) || allocation_component(env, "SLURM_JOB_NODELIST", 0))
        return SCHEDULER_SLURM;
    if (env_get(env, "PE_HOSTFILE"))
        return SCHEDULER_GRID_ENGINE;
    if (env_get(env, "PBS_NODEFILE"))
        return SCHEDULER_PBS;
    if (either(env, "LSB_DJOB_HOSTFILE", "LSB_MCPU_HOSTS"))
        return SCHEDULER_LSF;
    return SCHEDULER_NONE;
}

const char *scheduler_name(enum scheduler scheduler)
{
    static const char *const names[] = {"none", "Slurm", "Grid Engine", "PBS", "LSF"};

    return names[scheduler];
}

bool allocation_read_slurm(const char *nodes, const char *counts, struct hosts *hosts,
                           struct error *err)
{
    size_t next = 0;

    if (!hosts_add_list(hosts, span_of(nodes), err))
        return fail_at(err, "SLURM_JOB_NODELIST: ");
    if (!counts)
        return true;

    bool valid = true;
    for (struct span rest = span_of(counts); valid && rest.len;) {
        struct span item = span_cut(&rest, ',');
        uint32_t slots, repeats = 1;

        valid = hosts_parse_slots(span_cut(&item, '('), &slots, err) &&
                (item.len == 0 ||
                 (span_skip(&item, "x") && span_u32(span_cut(&item, ')'), MAX_HOSTS, &repeats))) &&
                next + repeats <= hosts->count;
        while (valid && repeats--)
            hosts->v[next++].slots = slots;
    }
    return (valid && next == hosts->count) ||
           fail(err, "Slurm's task counts, '%s', do not fit its %zu nodes", counts, hosts->count);
}

const char *allocation_component(const struct strv *env, const char *name, uint32_t component)
{
    char *full = xformat("%s_HET_GROUP_%u", name, component);
    const char *value = env_get(env, full);

    free(full);
    return value;
}

/* Slurm's special steps, such as that of salloc's shell, have numbers above the ordinary ones. */
bool allocation_is_in_step(const struct strv *env)
{
    const uint32_t last_ordinary_step = 0xfffffff0;
    const char *step = env_get(env, "SLURM_STEP_ID");

    return step ? span_u32(span_of(step), last_ordinary_step, &(uint32_t){0})
                : env_get(env, "SLURM_STEP_NODELIST") != NULL;
}

/* The shell that `srun --preserve-env` starts is in a step, but stands for the whole job. It is
 * known by having kept the job's task counts. */
static bool uses_hosts_of_step(const struct strv *env)
{
    const char *counts = env_get(env, "SLURM_TASKS_PER_NODE");
    const char *step_counts = env_get(env, "SLURM_STEP_TASKS_PER_NODE");

    return allocation_is_in_step(env) && env_get(env, "SLURM_STEP_NODELIST") && step_counts &&
           (!counts || strcmp(counts, step_counts) == 0);
}

static bool read_components(const struct strv *env, struct hosts *hosts, struct error *err)
{
    const char *nodes;
    bool valid = true;

    for (uint32_t i = 0; valid && (nodes = allocation_component(env, "SLURM_JOB_NODELIST", i));
         i++) {
        const char *counts = allocation_component(env, "SLURM_TASKS_PER_NODE", i);
        struct hosts part = {0};

        valid = allocation_read_slurm(
            nodes, counts ? counts : allocation_component(env, "SLURM_JOB_CPUS_PER_NODE", i), &part,
            err);
        for (size_t j = 0; valid && j < part.count; j++) {
            if (hosts_find(hosts, part.v[j].name) != NO_HOST)
                notice("%s is in several components of this job; its ranks get the CPUs and GPUs "
                       "of the first",
                       part.v[j].name);
            valid = hosts_add(hosts, &part.v[j], err);
        }
        hosts_fini(&part);
    }
    return valid;
}

static bool read_slurm(const struct strv *env, struct hosts *hosts, struct error *err)
{
    if (uses_hosts_of_step(env))
        return allocation_read_slurm(env_get(env, "SLURM_STEP_NODELIST"),
                                     env_get(env, "SLURM_STEP_TASKS_PER_NODE"), hosts, err);
    if (allocation_component(env, "SLURM_JOB_NODELIST", 0))
        return read_components(env, hosts, err);
    return allocation_read_slurm(slurm_nodes(env),
                                 either(env, "SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"),
                                 hosts, err);
}

static bool read_slot_file(const char *path, struct hosts *hosts, struct error *err)
{
    bool valid = hostfile_read(hosts, path, err);

    for (size_t i = 0; i < hosts->count; i++)
        hosts->v[i].per_core = false; /* a host that is named once was granted one slot */
    return valid;
}

static bool read_lsf(const struct strv *env, struct hosts *hosts, struct error *err)
{
    const char *pairs = env_get(env, "LSB_MCPU_HOSTS");

    if (!pairs)
        return read_slot_file(env_get(env, "LSB_DJOB_HOSTFILE"), hosts, err);
    for (struct span rest = span_of(pairs), name; (name = span_word(&rest)).len;) {
        struct host like = {0};

        if (!hosts_parse_slots(span_word(&rest), &like.slots, err) ||
            !hosts_add_pattern(hosts, name, like, err))
            return fail_at(err, "LSB_MCPU_HOSTS: ");
    }
    return hosts->count || fail(err, "LSB_MCPU_HOSTS names no host");
}

bool allocation_read(enum scheduler scheduler, const struct strv *env, struct hosts *hosts,
                     struct error *err)
{
    switch (scheduler) {
    case SCHEDULER_SLURM:
        return read_slurm(env, hosts, err);
    case SCHEDULER_GRID_ENGINE:
        return read_slot_file(env_get(env, "PE_HOSTFILE"), hosts, err);
    case SCHEDULER_PBS:
        return read_slot_file(env_get(env, "PBS_NODEFILE"), hosts, err);
    case SCHEDULER_LSF:
        return read_lsf(env, hosts, err);
    case SCHEDULER_NONE:
        break;
    }
    return true;
}

const char *allocation_node_variable(const struct strv *env)
{
    static const char *const names[] = {
        "JOB_COMPLETION_INDEX", "LWS_WORKER_INDEX", "SLURM_NODEID",  "AWS_BATCH_JOB_NODE_INDEX",
        "BATCH_TASK_INDEX",     "PBS_NODENUM",      "PET_NODE_RANK",
    };

    for (size_t i = 0; i < LENGTH(names); i++)
        if (env_get(env, names[i]))
            return names[i];
    return NULL;
}
