/* Implements --local-output on a host that joined. The host's daemon shows and saves its ranks'
 * output as a launcher would, and sends none of the output to the launcher. */
#pragma once

#include "daemon/output.h"
#include "plan/plan.h"

/* Makes the sink for a daemon that is about to be forked. PLAN is borrowed, and the caller frees
 * the result. */
struct output_sink *local_output_new(const struct plan *plan);
