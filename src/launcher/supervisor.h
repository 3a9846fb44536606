/* The launcher's process while its job runs: its signals, its output, its report and its last word.
 */
#pragma once

#include "launcher/tree.h"

/* Returns the exit status. Frees the join server, if there is one. */
int supervise(struct loop *loop, struct plan *plan, struct tree_access access);
