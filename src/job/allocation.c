#include "job/allocation.h"

#include "base/env.h"
#include "job/hostfile.h"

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
    if (slurm_nodes(env))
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
        return allocation_read_slurm(slurm_nodes(env),
                                     either(env, "SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"),
                                     hosts, err);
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
        "JOB_COMPLETION_INDEX", "SLURM_NODEID", "AWS_BATCH_JOB_NODE_INDEX",
        "BATCH_TASK_INDEX",     "PBS_NODENUM",  "PET_NODE_RANK",
    };

    for (size_t i = 0; i < LENGTH(names); i++)
        if (env_get(env, names[i]))
            return names[i];
    return NULL;
}
