/* A world's private directory on disk, made off the loop. */
#pragma once

#include "daemon/state.h"

/* Calls DONE once w->tmpdir is set, or cannot be. Only a world's first request counts. */
void world_tmpdir_request(struct host_world *w, void (*done)(struct host_world *w));
void world_tmpdir_abandon(struct host_world *w);
