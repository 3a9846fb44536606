/* For --idle-timeout: tells the launcher when a world's ranks on this host show a sign of life. */
#pragma once

#include "daemon/state.h"

/* Makes the file that ranks may touch, and starts to look. Does nothing without --idle-timeout. */
void heartbeat_start(struct host_world *w);
void heartbeat_stop(struct host_world *w);
