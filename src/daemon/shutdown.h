/* How a world ends on one host: SIGTERM, the grace, SIGKILL, a moment for strays that hold the
 * ranks' pipes, the sweep, the last output, the files. */
#pragma once

#include "daemon/state.h"

/* May be called again, to cut the grace short. */
void shutdown_begin(struct host_world *w, bool at_once);
void shutdown_advance(struct host_world *w); /* call before each wait */
