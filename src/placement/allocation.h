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

/* One of Slurm's variables, for a component of a heterogeneous job. NULL past the last. */
const char *allocation_component(const struct strv *env, const char *name, uint32_t component);

/* COUNTS is NULL, or a list such as "2(x3),1" in the order of NODES. */
bool allocation_read_slurm(const char *nodes, const char *counts, struct hosts *hosts,
                           struct error *err);

/* The variable in which a scheduler has numbered this host among a job's, or NULL. */
const char *allocation_node_variable(const struct strv *env);
