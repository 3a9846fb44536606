/* What only the kernel can tell: this host's addresses, and who owns a socket. */
#pragma once

#include "base/address.h"

typedef void interface_visitor(void *ctx, const char *name, const struct address *a);

/* Calls VISIT for each address of an interface that is up, other than loopback and link-local. */
void net_each_interface(interface_visitor *visit, void *ctx);
bool net_is_own(const struct address *a);

enum socket_owner { OWNER_US, OWNER_OTHER, OWNER_UNKNOWN };

/* Whose process holds the other end of a loopback connection. */
enum socket_owner net_peer_owner(int fd);
