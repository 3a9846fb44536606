/* The daemon's side of a login: it publishes its key through the agent, and calls its parent. */
#pragma once

#include "boot/agent/script.h"
#include "link/link.h"
#include "placement/host_info.h"

/* Turns the loop until the parent has committed to a link, and returns that, detached. INFO learns
 * which addresses were reached. NULL if there is no commit. */
struct link *connect_back(struct loop *loop, const struct contact *contact, struct host_info *info,
                          struct error *err);
