/* Connects the launcher to standing daemons, which are those started beforehand with `musterd
 * --listen`. daemon/standing.h is the daemon's side. */
#pragma once

#include "boot/greeting.h"
#include "boot/standing/credentials.h"

/* CREDENTIALS and each host's NAME are borrowed. No callback runs from within these functions. */
struct connections *connections_new(struct loop *loop, const struct credentials *credentials,
                                    uint16_t port, const struct arrival_ops *ops, void *ctx);
void connections_add(struct connections *all, uint32_t host, const char *name,
                     uint32_t patience_ms);
void connections_cancel(struct connections *all);
void connections_free(struct connections *all);
