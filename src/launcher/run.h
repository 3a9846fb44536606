/* The launcher's process for a plain launch. pool/run.h is the same for a pool. */
#pragma once

#include "hosts/tree.h"

/* Returns the exit status. Frees the join server, if there is one. */
int launch_run(struct loop *loop, struct plan *plan, struct tree_access access);
