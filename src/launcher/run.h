/* The launcher's process for a plain launch or --doctor. pool/run.h is its counterpart for a pool.
 */
#pragma once

#include "hosts/source.h"

/* Returns the exit status. Frees the join server, if there is one. */
int launch_run(struct loop *loop, struct plan *plan, struct host_access access);
