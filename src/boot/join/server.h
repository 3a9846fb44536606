/* Node 0's side of joining: it gathers the other hosts, once for each attempt at the job. */
#pragma once

#include "boot/join/client.h"

struct joiner {
    char *name;
    uint32_t slots;
    struct link *link;
};

/* Takes LISTENER. JOIN is borrowed. */
struct join_server *join_server_new_take(struct loop *loop, const struct join *join, int listener);
/* Whoever still waits is told WHY. */
void join_server_free(struct join_server *server, const struct error *why);

/* Until it is open, callers are refused, or told to try later if it MAY_REOPEN. */
void join_server_open(struct join_server *server, bool may_reopen);
bool join_server_is_full(const struct join_server *server);
/* Welcomes everyone and closes. JOINERS gets nodes 1 and up, whose names and links it then owns. */
void join_server_close(struct join_server *server, struct joiner *joiners);
/* "nodes 2 and 5", or "2 more hosts (joined: a, b)". */
void join_server_describe_missing(const struct join_server *server, struct buf *out);
