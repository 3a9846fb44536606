/* For --idle-timeout and --startup-timeout: looks for the signs of progress that --progress names
 * in a world's ranks on this host, and tells the launcher. */
#pragma once

#include "daemon/state.h"

/* Makes the files that ranks may touch, and starts to look. Does nothing without either option. */
void heartbeat_start(struct host_world *w);
void heartbeat_stop(struct host_world *w);
void heartbeat_name_file(const struct rank *r, struct strv *env); /* sets $MUSTER_HEARTBEAT */
