/* Passes each message on along its route, which tree/message.c gives, and delivers it here if it is
 * for this node. */
#pragma once

#include "tree/state.h"

/* FROM is NULL for this process's own messages. False if M is malformed, or has come the wrong way.
 */
bool route_message(struct node *node, struct neighbour *from, const struct message *m);
void route_own_message(struct node *node, const struct message *m); /* see node_send */
