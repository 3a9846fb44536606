/* Finds the node to blame when a job loses a host under Slurm.
 *
 * When a node fails, Slurm 23.11 and later kill a step of --external-launcher on all of its nodes,
 * even if the job itself goes on under --no-kill. The first loss that the launcher hears of is then
 * often that of a healthy host. So it asks Slurm which node has left the job. */
#pragma once

#include "job/job.h"

/* A zeroed one asks nothing. One that is in use must last as long as the process. */
struct slurm_nodes {
    struct loop *loop;
    bool has_asked, has_answer;
    struct timer patience;
    struct hosts failed; /* the worker fills this */
};

/* Call this before JOB advances. While it returns true, JOB must wait for Slurm's answer. JOB
 * may be NULL. */
bool slurm_nodes_review(struct slurm_nodes *s, struct job *job);
