/* Reaches a Slurm job from a host that is not one of its own, such as a login node: this same
 * command runs again in a step of that job. That needs no sshd and no port. */
#pragma once

#include "base/strv.h"

/* In such a step, this holds the job's plain id, whichever way the user wrote it. */
#define SLURM_STEP_VARIABLE "MUSTER_STEP_OF_JOB"

/* If JOB is one of this user's running Slurm jobs, becomes the srun that runs muster's ARGV there.
 * Otherwise returns. */
void slurm_step_become(const char *job, char *const *argv, bool reads_stdin, bool on_terminal);
