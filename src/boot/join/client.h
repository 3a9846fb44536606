/* Joining: something else has started the same command on every host. This finds out whether this
 * host is node 0, and otherwise waits there for a place. boot/join/server.h is node 0's side. */
#pragma once

#include "boot/greeting.h"
#include "link/key.h"

enum { JOB_ID_MAX = 256 };

struct join {
    char *host; /* node 0's name or address */
    uint16_t port;
    uint32_t nodes;
    uint32_t node_rank; /* NO_RANK if nobody has numbered the hosts */
    uint32_t slots;     /* 0 means one for each core */
    const char *job_id, *name;
    struct key key;
    uint32_t patience_ms;
    bool for_pool;     /* a pool takes in no host once it has opened */
    uint32_t attempts; /* how many of the job's attempts this host has seen begin */
};

enum join_result { JOIN_FAILED, JOIN_LEADS, JOIN_WELCOMED };

/* Runs the loop until the result is known. MAY_LEAD lets a host without a number become node 0.
 * JOIN_LEADS sets LISTENER. JOIN_WELCOMED sets LINK, which is detached from the loop. */
enum join_result join_job(struct loop *loop, const struct join *join, bool may_lead, int *listener,
                          struct link **link, struct error *err);
