/* The command --exec hosts: runs a command once on each host that has ranks, and shows each
 * distinct answer once, under the names of the hosts that gave it. */
#pragma once

#include "attach/visitor.h"

/* Returns the highest of the exit statuses. */
int exec_on_hosts(struct visitor *v, const struct strv *argv);
