/* The processes that a world's ranks leave behind. They become the daemon's children, mixed with
 * those of the host's other worlds. */
#pragma once

#include "daemon/state.h"

/* Sends SIGKILL to each stray that is known not to belong to a world that still runs, and returns
 * how many there were. The caller reaps, and repeats this until it returns 0. UNREADABLE counts the
 * processes whose world cannot be told just now. */
size_t strays_kill(struct host_world *w, size_t *unreadable);
/* After the last strays_kill: tells the user what was killed that a successful rank had left. */
void strays_name_killed(struct host_world *w);
