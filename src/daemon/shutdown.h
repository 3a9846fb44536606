/* How a world ends on one host: SIGTERM, the grace, SIGKILL, a moment for strays that hold the
 * ranks' pipes, the sweep, the last output, the files. */
#pragma once

#include "daemon/state.h"

/* The ranks get signal NUMBER. SIGKILL skips the grace, or cuts short one that has begun. */
void shutdown_begin(struct host_world *w, int number);
void shutdown_advance(struct host_world *w); /* call before each wait */
