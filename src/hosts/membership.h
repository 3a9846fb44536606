/* Which of the tree's hosts run a job's ranks, attempt by attempt. The others are spares. It makes
 * no system call. */
#pragma once

#include "base/buf.h"

struct membership {
    uint32_t least, most; /* hosts; equal unless the job is elastic */
    uint32_t *active;     /* in the order of their ranks */
    size_t nactive;
    struct buf blames; /* a byte for each host: how many attempts in a row have failed there */
};

void membership_init(struct membership *m, uint32_t least, uint32_t most);
void membership_fini(struct membership *m);

/* An attempt has failed because of HOST, or of none if that is NO_HOST. */
void membership_blame(struct membership *m, uint32_t host);
void membership_clear_blame(struct membership *m, uint32_t host);
bool membership_has_suspect(const struct membership *m); /* an active host, blamed too often */

struct replacement {
    uint32_t old, new; /* NEW is NO_HOST if the job goes on without */
    bool set_aside;    /* OLD is up, but has been blamed too often */
};

/* Chooses among the hosts that are UP. A spare takes the very place of the host that it replaces,
 * so that the other ranks stay where they were. TELL hears of each change. */
void membership_choose(struct membership *m, struct span up,
                       void (*tell)(void *ctx, struct replacement r), void *ctx);
