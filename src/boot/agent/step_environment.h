/* The environment of a Slurm step that starts daemons: what the launcher gives to srun, and what a
 * daemon makes of it on arrival. */
#pragma once

#include "base/strv.h"

/* Turns a copy of the launcher's environment into srun's. It removes what srun would read as a
 * request or pass on as true of another host, and adds notes for step_environment_receive(). */
void step_environment_prepare(struct strv *env);

/* For a daemon that srun has started, before it has threads. It notes which variables the step has
 * changed, as a TaskProlog may, so that ranks get this host's values. On the launcher's own host it
 * also takes over the launcher's CPUs and list of GPUs, which the job's script may have narrowed.
 */
void step_environment_receive(void);
