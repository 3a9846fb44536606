/* Node 0's side of joining: it gathers the other hosts, and keeps late ones waiting. */
#pragma once

#include "base/strv.h"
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

/* What becomes of hosts that call once the job has all that it wants, or has started. */
enum late_joiners {
    LATE_REFUSED,
    LATE_WAIT,  /* for a place, as long as their own deadline allows */
    LATE_SPARE, /* they are told so, and wait as long as the job runs */
};

void join_server_open(struct join_server *server, enum late_joiners late);
size_t join_server_waiting(const struct join_server *server);
void join_server_list_waiting(const struct join_server *server, struct strv *names);
uint32_t join_server_attempts(const struct join_server *server); /* the most that a host has seen */
/* Whether there was an earlier node 0, and some of its hosts may have yet to come back. */
bool join_server_misses_earlier_hosts(const struct join_server *server);

/* Hands over those who wait for a verdict. JOINERS gets nodes 1 and up, whose names and links it
 * then owns; a node that has not come has neither. */
void join_server_close(struct join_server *server, struct joiner *joiners);
/* Hands over a late host as this NODE, which may be past the last. False if none can be it. */
bool join_server_take(struct join_server *server, uint32_t node, struct joiner *joiner);
/* Tells whoever still waits how the job ended, or to call AGAIN. */
void join_server_dismiss(struct join_server *server, const struct error *verdict, bool again);
/* "nodes 2, 5 to join (here: a, b)", or "2 more hosts to join ...". LEAST hosts would do. */
void join_server_describe_missing(const struct join_server *server, uint32_t least,
                                  struct buf *out);
