/* The srun steps that start daemons, each of which must get all that the job holds on its host.
 *
 * A step inherits the job's request for one task, from srun's environment and from the controller.
 * From Slurm 23.11, --external-launcher sets that aside. Before it, a step must name its GPUs and
 * other generic resources (GRES), with one count for all its hosts. So hosts that hold the same
 * share a step. Each component of a heterogeneous job has steps of its own. */
#pragma once

#include "base/strv.h"
#include "base/table.h"

/* What srun must be told for hosts that can share a step. */
struct slurm_step {
    uint32_t component; /* of a heterogeneous job */
    bool external_launcher;
    char *gres;                 /* as --gres takes it; NULL to inherit the job's request */
    struct buf hosts, excluded; /* host lists in Slurm's notation; the second is for --exclude */
};

/* A zeroed one is empty, and may be passed to slurm_steps_fini. */
struct slurm_steps {
    struct slurm_step **v; /* the first is for hosts that are not in the table */
    size_t count;
    struct table by_host;
};

/* ENV is the launcher's environment, here and below. */
void slurm_steps_init(struct slurm_steps *s, const struct strv *env);
void slurm_steps_fini(struct slurm_steps *s);
/* Chooses steps that go on when one of their nodes fails. Call it right after slurm_steps_init. */
void slurm_steps_outlive_nodes(struct slurm_steps *s);

/* Whether the steps must name their GRES, and the variables do not show that the job has none. */
bool slurm_must_ask(const struct slurm_steps *s, const struct strv *env);
/* Groups the hosts by what they hold, given the TEXT from slurm_job_show(). False if that text
 * describes no host of our job. */
bool slurm_steps_read(struct slurm_steps *s, const struct strv *env, struct span text);

const struct slurm_step *slurm_step_of(const struct slurm_steps *s, const char *host);

/* Adds srun's options for starting one task on each of HOSTS. */
void slurm_step_arguments(const struct slurm_step *step, const struct strv *hosts,
                          struct strv *argv);
