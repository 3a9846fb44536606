/* The variables by which JAX and Lightning learn that a launcher has started their processes. */
#pragma once

#include "daemon/state.h"

void frameworks_add_variables(const struct host_world *w, struct strv *env);
