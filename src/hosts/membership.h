/* Membership: which hosts take part in each attempt of a job that has a fleet to itself. It decides
 * when enough hosts are up to start, brings lost hosts back, swaps in spares, and says when an
 * elastic job should grow. This module makes no system call. */
#pragma once

#include "hosts/checks.h"
#include "hosts/lineup.h"

enum membership_phase {
    MEMBERSHIP_IDLE,    /* no attempt needs hosts */
    MEMBERSHIP_WAITING, /* for enough hosts to be up */
    MEMBERSHIP_CHOSEN,  /* an attempt is using the lineup */
};

struct membership {
    struct fleet *fleet;
    struct checks *checks; /* borrowed; may be NULL */
    enum membership_phase phase;
    struct lineup lineup;
    bool is_restart;       /* hosts were chosen for an earlier attempt */
    bool has_lineup;       /* false if every host runs ranks and none can be replaced */
    bool settling;         /* SETTLE has been started */
    struct timer settle;   /* for more hosts to come, once there are enough */
    struct timer retry;    /* for the next login to lost hosts */
    struct timer deadline; /* for hosts to join again */
};

void membership_init(struct membership *m, struct fleet *fleet, struct checks *checks);
void membership_fini(struct membership *m);

/* Begins to wait for the hosts of an attempt. BLAMED_HOST made the last attempt fail, or is
 * NO_HOST.
 */
void membership_await(struct membership *m, uint32_t blamed_host);
/* Call before each wait of the loop, while MEMBERSHIP_WAITING. True once the attempt can start. */
bool membership_is_ready(struct membership *m);
/* Whether so many hosts are sick that the attempt can never start. */
bool membership_is_too_sick(const struct membership *m);
/* Appends the hosts that are up and not sick to UP, chooses the lineup, and tells the user of each
 * change. */
void membership_choose(struct membership *m, struct buf *up);
/* Call before each wait of the loop, while an attempt runs that may be restarted to grow. True,
 * with the reason in WHY, once enough new hosts are up to make that worthwhile. */
bool membership_should_grow(struct membership *m, struct error *why);
void membership_rest(struct membership *m); /* the attempt is ending */

/* Whether the job can start with some hosts missing. */
bool membership_may_lack_hosts(const struct membership *m);
/* Appends the names of the spares, leaving out those for which IS_USED is true. */
void membership_list_spares(const struct membership *m,
                            bool (*is_used)(const void *ctx, uint32_t host), const void *ctx,
                            struct strv *names);
