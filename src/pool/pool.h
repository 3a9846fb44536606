/* A pool: a fleet that is shared by many jobs. It outlives the loss of hosts, and takes hosts that
 * come later. */
#pragma once

#include "console/output.h"
#include "hosts/checks.h"
#include "hosts/fleet.h"
#include "pool/health.h"

struct pool {
    struct plan *plan;
    struct output *output;
    struct fleet *fleet;
    bool is_open; /* the hosts have come up, and LEASES is in use */
    struct leases leases;
    struct pool_health health;
    struct checks *checks; /* NULL without --check and --check-pairs */
    uint32_t *checking;    /* the hosts that take no job until they have passed */
    size_t nchecking;
    bool is_ready;      /* it is open, and its first hosts have been checked */
    size_t hosts_up;    /* the roster's count, when the pool last looked for new hosts */
    struct timer retry; /* for the next login to lost hosts */
    uint32_t retry_ms;
    struct timer wake;    /* so that the workload sees slots that the pool has gained */
    int warning;          /* the signal that said that time is nearly up, or 0 */
    struct error failure; /* why it will never open; its status is 0 otherwise */
};

/* Everything is borrowed. Logins begin at the first pool_advance. */
void pool_init(struct pool *p, struct loop *loop, struct plan *plan, struct host_access access,
               struct output *output);
void pool_advance(struct pool *p); /* call before each wait, after the jobs have sent theirs */

/* These say how an attempt of the job has ended. See health_note_failure for the result. */
void pool_note_success(struct pool *p, const struct lease *l);
uint32_t pool_note_failure(struct pool *p, struct lease *l, const struct failure *f);

/* Forwards a signal to the ranks of every job. A warning signal also calls pool_note_warning. */
void pool_signal(struct pool *p, int number);
/* Time is nearly up, so no job and no restart begins from now on. */
void pool_note_warning(struct pool *p, int number);
