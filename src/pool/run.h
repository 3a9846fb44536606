/* The launcher's process while it holds a pool. */
#pragma once

#include "pool/workload.h"

/* Returns the exit status. Frees the join server, if there is one. */
int pool_run(struct loop *loop, struct plan *plan, struct host_access access, struct workload *w);
