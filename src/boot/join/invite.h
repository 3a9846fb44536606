/* How hosts that joined become a tree. A daemon with hosts below it opens a port and asks node 0 to
 * send them there. One that has not called in time is handed back, and stays with node 0. */
#pragma once

#include "boot/attach.h"

struct invitations *invitations_new(struct loop *loop, const struct tree_config *config,
                                    const struct interfaces *interfaces,
                                    const struct arrival_ops *ops, void *ctx);
void invitations_free(struct invitations *all);

/* Expects HOST, and gives the contact that it is to be sent. NULL if there is no port; it has then
 * failed already. */
const struct attach_contact *invitations_add(struct invitations *all, uint32_t host);
void invitations_cancel(struct invitations *all); /* nobody is told */
