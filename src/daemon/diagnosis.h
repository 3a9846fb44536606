/* What a daemon tells of its ranks: when --status asks, and unasked when an exception has left a
 * rank waiting in MPI_Finalize, where it would hang the job without a word. */
#pragma once

#include "daemon/state.h"

void diagnosis_answer(const struct host_job *job, const struct msg_query *query);
/* Call before each wait. It starts to watch the ranks that have printed a Python traceback. */
void diagnosis_advance(struct host_world *w);
void diagnosis_stop(struct host_world *w);
