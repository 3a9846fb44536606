/* Lost hosts. When a daemon is lost, the hosts below it in the tree are cut off. If re-attachment
 * is allowed, those hosts get some time to call the launcher before they count as lost too. */
#pragma once

#include "hosts/roster.h"
#include "overlay/overlay.h"

/* The owner sets the fields down to CTX and zeroes the rest. */
struct losses {
    struct roster *roster;
    struct overlay *overlay;
    /* Gets a MSG_LOST for hosts that will not come back, and a MSG_REATTACHED for those that have.
     */
    bool (*report)(void *ctx, const struct message *m);
    void *ctx;

    struct attach_server *server; /* NULL unless daemons may re-attach */
    bool closed;                  /* set by the owner when no daemon may re-attach any more */
    struct timer deadline;        /* for the detached hosts to call */
    uint64_t due_ms;
    uint32_t *lost_above;   /* by host: the host whose loss detached it */
    struct error last_loss; /* the last one that detached any host */
};

void losses_fini(struct losses *l);

/* Opens the port that detached daemons call, and records its address in CONFIG. */
void losses_allow_reattachment(struct losses *l, struct tree_config *config,
                               const struct interfaces *interfaces);
bool losses_take(struct losses *l, const struct message *lost); /* false if it is malformed */
void losses_give_up_on_detached(struct losses *l);
