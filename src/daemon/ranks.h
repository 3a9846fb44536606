/* A world's running ranks on this host: signalling them, and reporting their exits. */
#pragma once

#include "daemon/state.h"

/* The rank has been started as PID. */
void rank_watch(struct rank *r, pid_t pid);
/* Sends a rank the signals that its world got while it was starting. Reap first, since the rank may
 * have exited already. */
void rank_catch_up(struct rank *r);

void ranks_signal(struct host_world *w, int number);
/* Ends the ranks with SIGKILL, or with another signal as daemon/signals.h describes. A rank that
 * dies from now on is not to blame. */
void ranks_end(struct host_world *w, int number);
void ranks_abandon(struct host_world *w); /* stops waiting for ranks that SIGKILL has not ended */
/* Whether the process group of a rank that we ended still has members. */
bool ranks_linger(const struct host_world *w);
void ranks_note_outstayed(struct host_world *w); /* the grace is over, and SIGKILL comes next */
/* Reports the exits that were held back until it was known whether the rest of the rank's process
 * group would outstay the grace. */
void ranks_send_held_exits(struct host_world *w);
/* Whether a process in some rank's group is stopped, by a signal or a debugger. */
bool ranks_any_stopped(const struct host_world *w);
