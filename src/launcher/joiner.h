/* The launcher on a host that joins. Unless it turns out to be node 0, it only keeps a daemon
 * running, once for each attempt, and exits as the job does. */
#pragma once

#include "boot/join/server.h"
#include "plan/plan.h"

/* Fills in JOIN from the options and the scheduler's variables, and loads the key. */
bool joiner_describe(struct join *join, const struct options *o, const struct strv *env,
                     struct error *err);
/* Returns the join server at once if this host is node 0. Otherwise takes part in the job until the
 * job is over, and returns NULL with END saying how it ended. */
struct join_server *joiner_take_part(struct loop *loop, const struct plan *plan, struct join *join,
                                     struct error *end);
