/* Node 0's side of joining: it gathers the other hosts, once for each attempt at the job. */
#pragma once

#include "boot/join.h"

struct lobby_guest {
    char *name;
    uint32_t slots;
    struct link *link;
};

/* Takes LISTENER. JOIN is borrowed. */
struct lobby *lobby_new_take(struct loop *loop, const struct join *join, int listener);
/* Whoever still waits is told WHY. */
void lobby_free(struct lobby *lobby, const struct error *why);

/* Until it is open, callers are refused, or told to try later if it MAY_REOPEN. */
void lobby_open(struct lobby *lobby, bool may_reopen);
bool lobby_is_full(const struct lobby *lobby);
/* Welcomes everyone and closes. GUESTS gets nodes 1 and up, whose names and links it then owns. */
void lobby_close(struct lobby *lobby, struct lobby_guest *guests);
/* "nodes 2 and 5", or "2 more hosts (joined: a, b)". */
void lobby_describe_missing(const struct lobby *lobby, struct buf *out);
