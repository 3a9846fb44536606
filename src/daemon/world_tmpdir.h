/* A world's private directory on disk, made off the loop. */
#pragma once

#include "daemon/state.h"

/* Calls DONE once the directory has been made, or has failed, which leaves w->tmpdir NULL. A
 * world's later requests are ignored. */
void world_tmpdir_request(struct host_world *w, void (*done)(struct host_world *w));
/* For a world that ends while its request is pending. DONE is then never called. */
void world_tmpdir_abandon(struct host_world *w);
