/* Fits a job's own copy of the plan to the hosts that it has been granted. */
#pragma once

#include "job/state.h"

/* A shallow copy of the setup's plan, with the setup's options and programs, and no hosts. */
struct plan grant_initial_plan(const struct job_setup *setup);
/* PLAN must have its hosts already. */
void grant_apply_terms(struct plan *plan, const struct pool_terms *terms);
void grant_apply(struct job *job, const struct job_grant *grant);
