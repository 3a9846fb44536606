/* The processes that a world's ranks leave behind. They become the daemon's children, mixed with
 * those of the host's other worlds. */
#pragma once

#include "daemon/state.h"

/* Sends SIGKILL to each that is known not to belong to a world that still runs, and returns how
 * many there were. Reap, and repeat until none. UNREADABLE counts those that cannot be told apart
 * just now, and may be another world's. */
size_t strays_kill(struct host_world *w, size_t *unreadable);
/* After the last strays_kill: tells the user what was killed that a successful rank had left. */
void strays_name_killed(struct host_world *w);
