/* Leads a job from start to finish: its attempts, its signals, its deadline and its last word. */
#pragma once

#include "launcher/report.h"

/* JOB has its loop, options, plan and way in. Returns the exit status. */
int lead_job(struct job *job, struct report *report);
