/* The launcher on a host that joins. Unless it turns out to be node 0, it only keeps a daemon
 * running, once for each attempt, and exits as the job does. */
#pragma once

#include "launcher/run.h"

bool joiner_describe(struct join *join, const struct options *o, const struct strv *env,
                     struct error *err);
/* True if this is node 0: JOB then has its lobby. Otherwise END says how the job ended. */
bool joiner_take_part(struct job *job, const struct join *join, struct error *end);
