/* Fits a job's own copy of the plan to the hosts that it has been granted. */
#pragma once

#include "job/state.h"

void grant_apply(struct job *job, const struct job_grant *grant);
