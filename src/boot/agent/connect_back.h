/* The daemon's side of a login: it publishes its key through the agent, and calls its parent. */
#pragma once

#include "boot/agent/script.h"
#include "link/link.h"
#include "placement/host_info.h"

/* Runs the loop until the parent has accepted a link, and returns that link, which has no owner
 * yet. Returns NULL if the parent accepts none. INFO learns which addresses were reached. */
struct link *connect_back(struct loop *loop, const struct contact *contact, struct host_info *info,
                          struct error *err);
