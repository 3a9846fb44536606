/* The lineup: which of the fleet's hosts run a job's ranks, attempt by attempt. The other hosts are
 * spares. This module makes no system call. */
#pragma once

#include "base/buf.h"

struct lineup {
    uint32_t most;    /* hosts that the job can use */
    uint32_t *active; /* the hosts that run ranks, in the order of their ranks */
    size_t nactive;
    struct buf blames; /* a byte for each host: how many attempts in a row have failed there */
};

void lineup_init(struct lineup *l, uint32_t most);
void lineup_fini(struct lineup *l);

/* Records that an attempt has failed because of HOST, which is NO_HOST if no host was at fault. */
void lineup_blame(struct lineup *l, uint32_t host);
void lineup_clear_blame(struct lineup *l, uint32_t host);
/* Whether an active host is a suspect: one that was blamed for several attempts in a row. */
bool lineup_has_suspect(const struct lineup *l);

struct replacement {
    uint32_t old, new; /* NEW is NO_HOST if the job goes on with one host fewer */
    bool set_aside;    /* OLD is up, but is a suspect */
};

/* Chooses the active hosts among those that are UP, and calls TELL for each change. A spare takes
 * the position of the host that it replaces, so that the other ranks stay where they were. */
void lineup_choose(struct lineup *l, struct span up, void (*tell)(void *ctx, struct replacement r),
                   void *ctx);
