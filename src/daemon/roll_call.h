/* A host's answer to the launcher's roll call. It marks the job's ranks that are already on their
 * way out, and answers once those have exited, so that muster's signals cannot hide their status.
 */
#pragma once

#include "daemon/state.h"

void roll_call_begin(struct host_job *job);
void roll_call_advance(struct host_job *job); /* call before each wait */
