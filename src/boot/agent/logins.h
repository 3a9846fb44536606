/* The parent's side of getting daemons on hosts through an agent: a queue of hosts, of which as
 * many as the fan-out are being logged in to at a time. */
#pragma once

#include "boot/greeting.h"
#include "placement/config.h"
#include "placement/host_info.h"

/* CONFIG is borrowed. INTERFACES are this host's. No callback runs from within these calls. */
struct logins *logins_new(struct loop *loop, const struct tree_config *config,
                          const struct interfaces *interfaces, const struct arrival_ops *ops,
                          void *ctx);
void logins_free(struct logins *l);

/* Queues a host. NAME is borrowed. PATIENCE_MS runs from the start of the host's login, and 0 means
 * no limit. */
void logins_add(struct logins *l, uint32_t number, const char *name, uint32_t patience_ms);
/* Gives up on the hosts that have not arrived, without reporting them as failed. */
void logins_cancel(struct logins *l);
/* The host's link is closed: its agent should now exit, and is killed if it lingers. */
void logins_release(struct logins *l, uint32_t number);

bool logins_are_over(const struct logins *l); /* no login is under way, and no agent runs */
const char *logins_last_words(struct logins *l, uint32_t number);
