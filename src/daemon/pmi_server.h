/* The sockets over which ranks reach the wire-up service, and its way into the tree. */
#pragma once

#include "daemon/output.h"
#include "pmi/pmi.h"

struct wire;

struct wireup {
    struct local_host *host;
    struct streams *streams;
    struct pmi *pmi;
    uint32_t worlds;
    struct watch listener; /* for PMIx, on loopback */
    uint16_t port;         /* 0 if there is none */
    struct list strangers; /* callers that have yet to name their rank */
    unsigned refusals;
    struct table printed;
    struct timer breather;
};

void wireup_init(struct wireup *w, struct local_host *host, struct streams *streams);
void wireup_add_world(struct wireup *w, const struct world *world);

/* Returns the rank's end of its PMI socket, which the caller closes; or -1 and errno. *HANDLE is
 * the connection while it is open, and NULL afterwards. */
int wireup_open(struct wireup *w, uint32_t world, uint32_t rank, struct wire **handle);
/* Serves whatever the rank has sent so far. False if it has hung up. */
bool wireup_catch_up(struct wire **handle);
