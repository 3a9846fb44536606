/* A world's private directory on disk, made off the loop. */
#pragma once

#include "daemon/state.h"

/* Calls DONE once the directory has been made, or has failed, which leaves w->tmpdir NULL. A
 * world's later requests are ignored. */
void world_tmpdir_request(struct host_world *w, void (*done)(struct host_world *w));
/* For a world that is ending: true while its directory is still being made, and so cannot be
 * removed yet. After CLEANUP_PATIENCE_MS the request is given up, and DONE is never called. */
bool world_tmpdir_await(struct host_world *w);
