/* Arranges the hosts that joined with --join into a tree. A daemon that is to have children opens a
 * port, and asks node 0 to send those hosts there. A host that does not call in time is handed back
 * to the launcher, and stays a child of node 0. */
#pragma once

#include "boot/attach.h"

struct invitations *invitations_new(struct loop *loop, const struct tree_config *config,
                                    const struct interfaces *interfaces,
                                    const struct arrival_ops *ops, void *ctx);
void invitations_free(struct invitations *all);

/* Starts waiting for HOST, and returns the contact to send to it. If no port is open, calls the
 * FAILED callback and returns NULL. */
const struct attach_contact *invitations_add(struct invitations *all, uint32_t host);
void invitations_cancel(struct invitations *all); /* calls no callback */
