/* From a job's options to what it asks of a pool. */
#pragma once

#include "daemon/pool_socket.h"
#include "plan/plan.h"
#include "pool/demand.h"

/* Makes a plan with no tree settings, which has hosts only if the command line names some. Changes
 * O and borrows it. PLAN and D need request_fini even after a failure. */
bool request_init(struct plan *plan, struct demand *d, struct options *o, const struct strv *env,
                  struct error *err);
void request_fini(struct plan *plan, struct demand *d);

/* Whether this option, by its first name, is about the pool itself and means nothing to a job. */
bool is_option_of_pool(struct span name);
bool is_on_command_line(const struct options *o, const char *name);
