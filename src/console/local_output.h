/* --local-output on a host that joined: its daemon shows and saves the ranks' output as a launcher
 * would, and sends none of it to node 0. */
#pragma once

#include "daemon/output.h"
#include "plan/plan.h"

/* For a daemon that is about to be forked. PLAN is borrowed, and the caller frees the result. */
struct output_sink *local_output_new(const struct plan *plan);
