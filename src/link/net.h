/* TCP sockets. They are non-blocking; failures leave errno set. */
#pragma once

#include "base/address.h"
#include "base/error.h"

/* "PORT", "NAME:PORT" or "[IPV6]:PORT". */
bool net_split_endpoint(struct span text, struct span *name, uint16_t *port);
/* Blocks. Safe on a worker. */
bool net_resolve(const char *name, struct addresses *out, struct error *err);

/* Listens on the first free port from FIRST to LAST, 0 being any, on every address or ONLY that. */
int net_listen(const struct address *only, uint16_t first, uint16_t last, uint16_t *port);
int net_accept(int listener);
uint16_t net_free_port(void); /* 0 if there is none */

int net_connect(const struct address *to, uint16_t port);
/* For a peer whose every message gets an answer, which can carry the acknowledgement. */
void net_defer_acks(int fd);
int net_connect_error(int fd); /* once FD is writable: 0, or an errno */

struct address net_local_end(int fd, uint16_t *port);
struct address net_remote_end(int fd, uint16_t *port);

/* Has the kernel probe an idle peer, so that net_is_silent can judge it. */
void net_keep_alive(int fd, uint32_t patience_ms);
/* Whether the peer's kernel has acknowledged nothing for that long, though we asked. A peer that is
 * merely stopped, or not reading, still acknowledges. */
bool net_is_silent(int fd, uint32_t patience_ms);
