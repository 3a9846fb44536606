/* The hosts that a batch system has granted, read from its variables and files. */
#pragma once

#include "base/strv.h"
#include "placement/hosts.h"

enum scheduler {
    SCHEDULER_NONE,
    SCHEDULER_SLURM,
    SCHEDULER_GRID_ENGINE,
    SCHEDULER_PBS,
    SCHEDULER_LSF,
};

enum scheduler allocation_detect(const struct strv *env);
const char *scheduler_name(enum scheduler scheduler);
bool allocation_read(enum scheduler scheduler, const struct strv *env, struct hosts *hosts,
                     struct error *err);

/* srun's option for a launcher's daemons, from 23.11. */
#define SLURM_EXTERNAL_LAUNCHER "--external-launcher"

/* Whether ENV is that of a task that srun started, and not of a batch script or salloc's shell. */
bool allocation_is_in_step(const struct strv *env);

/* The value of Slurm's variable NAME for one component of a heterogeneous job. NULL if the job has
 * no such component. */
const char *allocation_component(const struct strv *env, const char *name, uint32_t component);

/* Adds the hosts of the list NODES, with COUNTS as their slots. COUNTS is NULL, or a list such as
 * "2(x3),1" in the order of NODES. */
bool allocation_read_slurm(const char *nodes, const char *counts, struct hosts *hosts,
                           struct error *err);

/* The name of the variable that holds this host's number within its batch job, or NULL. */
const char *allocation_node_variable(const struct strv *env);
