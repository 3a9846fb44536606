/* A plain launch: the owner of one job and its fleet. It starts each attempt when enough hosts are
 * up, and gets the hosts that a spawn asks for. This module makes no system call. */
#pragma once

#include "launcher/sole_job.h"

struct sole_job *launch_new(const struct sole_job_setup *setup);
void launch_free(struct sole_job *s);
