/* What a job hears of its hosts: their messages, and their loss. */
#pragma once

#include "job/job.h"

/* Takes a message about the job, one of its worlds, or its hosts. False if it is malformed. */
bool job_take(struct job *job, const struct message *m);
/* The job has lost touch with all its hosts for good, and awaits nothing more from them. */
void job_hosts_gone(struct job *job);
/* The hosts that were lost so far only followed HOST, which failed as WHY says. */
void job_trace_losses_to(struct job *job, uint32_t host, const struct error *why);
