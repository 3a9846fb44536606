/* TCP sockets and this host's addresses. Sockets are non-blocking; failures leave errno set. */
#pragma once

#include "base/address.h"
#include "base/error.h"

/* Calls VISIT for each address of an interface that is up, other than loopback and link-local. */
void net_each_interface(void (*visit)(void *ctx, const char *name, const struct address *a),
                        void *ctx);
bool net_is_own(const struct address *a);
/* Splits "PORT", "NAME:PORT" or "[IPV6]:PORT". False if TEXT is none of those. */
bool net_split_endpoint(struct span text, struct span *name, uint16_t *port);
/* Finds NAME's addresses as the host's other programs would. OUT starts empty. This blocks, and may
 * run getent; it is safe on a worker. */
bool net_resolve(const char *name, struct addresses *out, struct error *err);
/* True in a Kubernetes Pod, where a peer's name enters DNS only some time after the peer starts. */
bool net_names_appear_late(void);

/* Listens on the first free port from FIRST to LAST, where 0 means any port. ONLY is the address to
 * listen on, or NULL for all. */
int net_listen(const struct address *only, uint16_t first, uint16_t last, uint16_t *port);

/* What a job needs a port for on its first host, besides MASTER_PORT. */
enum side_port { PORT_FOR_JAX, PORT_FOR_HELPERS, PORT_AMONG_HELPERS, SIDE_PORTS };

/* Each side port follows from the main one, so that a host has only one to report, and a pool only
 * one to assign. Side ports lie above Linux's usual ephemeral ports, where no outgoing connection
 * takes them, and in the range that JAX uses under other launchers. */
static inline uint16_t net_side_port(uint16_t port, enum side_port which)
{
    return (uint16_t)(61440 + (port + 1365U * which) % 4096);
}

/* A port that is free, or 0. The first SIDE_PORTS of its side ports are free too, if a few tries
 * find such a port. */
uint16_t net_free_port(unsigned side_ports);

/* A caller that SPEAKS_FIRST saves a packet: its first bytes also complete TCP's handshake. */
int net_connect(const struct address *to, uint16_t port, bool speaks_first);
int net_connect_error(int fd); /* once FD is writable: 0, or an errno */

struct address net_local_end(int fd, uint16_t *port);
struct address net_remote_end(int fd, uint16_t *port);

/* Delays TCP's acknowledgements. On a link, most messages get an answer that can carry one. */
void net_defer_acks(int fd);
/* Has the kernel probe an idle peer, so that net_is_silent can judge it. */
void net_keep_alive(int fd, uint32_t patience_ms);
/* Whether the peer's kernel has acknowledged nothing for PATIENCE_MS, though probed. A peer that is
 * merely stopped, or not reading, still acknowledges. */
bool net_is_silent(int fd, uint32_t patience_ms);

enum socket_owner { OWNER_US, OWNER_OTHER, OWNER_GONE, OWNER_UNKNOWN };

/* Asks the kernel which user holds the other end of a loopback connection. */
enum socket_owner net_peer_owner(int fd);
