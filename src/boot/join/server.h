/* Node 0's side of --join: gathers the other hosts as they call, and keeps late hosts waiting. */
#pragma once

#include "base/strv.h"
#include "boot/join/client.h"

struct joiner {
    char *name;
    uint32_t slots;
    struct link *link;
};

/* Takes ownership of the socket LISTENER. JOIN is borrowed. */
struct join_server *join_server_new_take(struct loop *loop, const struct join *join, int listener);
/* Hosts that are still waiting are refused, with WHY as the reason. */
void join_server_free(struct join_server *server, const struct error *why);

/* What becomes of a host that calls once the job has all its hosts, or has started. */
enum late_joiners {
    LATE_REFUSED,
    LATE_WAIT,  /* the host waits for a vacancy, as long as its own deadline allows */
    LATE_SPARE, /* the host is told that it is a spare, and waits as long as the job runs */
};

void join_server_open(struct join_server *server, enum late_joiners late);
size_t join_server_waiting(const struct join_server *server);
void join_server_list_waiting(const struct join_server *server, struct strv *names);
/* The largest number of earlier attempts that any host has reported. */
uint32_t join_server_attempts(const struct join_server *server);
/* Whether there was an earlier node 0, some of whose hosts may have yet to come back. */
bool join_server_misses_earlier_hosts(const struct join_server *server);

/* Stops gathering, and hands over the waiting hosts. JOINERS[N - 1] gets node N, and the caller
 * then owns its name and link. Both are NULL for a node that has not joined. */
void join_server_close(struct join_server *server, struct joiner *joiners);
/* Hands over a late host to become node NODE, which may be beyond the job's last node. Returns
 * false if no waiting host can take that number. */
bool join_server_take(struct join_server *server, uint32_t node, struct joiner *joiner);
/* Sends VERDICT, which says why the job ended, to each host that is still waiting. With AGAIN, the
 * hosts are told to call again. */
void join_server_dismiss(struct join_server *server, const struct error *verdict, bool again);
/* Appends "nodes 2, 5 to join (here: a, b)" or "2 more hosts to join ...". LEAST is the smallest
 * number of hosts with which the job can start. */
void join_server_describe_missing(const struct join_server *server, uint32_t least,
                                  struct buf *out);
