/* The daemon's side of a login: it publishes its key through the agent, and calls its parent. */
#pragma once

#include "boot/summons.h"
#include "job/facts.h"
#include "link/link.h"

/* Turns the loop until the parent has committed to a link, and returns that, detached. FACTS learns
 * which addresses were reached. NULL if there is no commit. */
struct link *dialback(struct loop *loop, const struct summons *summons, struct host_facts *facts,
                      struct error *err);
