/* A pool: a fleet that is shared by many jobs. It outlives the loss of hosts. */
#pragma once

#include "console/output.h"
#include "hosts/fleet.h"
#include "pool/lease.h"

struct pool {
    struct plan *plan;
    struct output *output;
    struct fleet *fleet;
    bool is_open; /* the hosts have come up, and LEASES is in use */
    struct leases leases;
    int warning;          /* the signal that said that time is nearly up, or 0 */
    struct error failure; /* why it will never open; its status is 0 otherwise */
};

/* Everything is borrowed. Logins begin at the first pool_advance. */
void pool_init(struct pool *p, struct loop *loop, struct plan *plan, struct host_access access,
               struct output *output);
void pool_advance(struct pool *p); /* call before each wait, after the jobs have sent theirs */

/* Forwards a signal to the ranks of every job. A warning signal also calls pool_note_warning. */
void pool_signal(struct pool *p, int number);
/* Time is nearly up, so no job and no restart begins from now on. */
void pool_note_warning(struct pool *p, int number);
