/* How leases come by their slots: the queues, the grants, and the loans that tasks make to the
 * launches inside them. This module makes no system call. */
#pragma once

#include "pool/lease_table.h"

void leases_start_due(struct leases *all);
/* Call after a change to the hosts that jobs may use. Refuses queued jobs that no longer fit. */
void leases_review_queue(struct leases *all);
/* Whether the job waits for slots: its own, or those of a launch inside it. */
bool lease_is_waiting(const struct lease *l);

/* The rest is for pool/lease.c. */

bool lease_enqueue(struct lease *l, const struct demand *d, bool goes_first, struct error *err);
void lease_dequeue(struct lease *l);
void lease_enter_task(struct lease *l, struct lease *task); /* which lends its slots */
void lease_leave_task(struct lease *l); /* the task reclaims its slots, if L was its last launch */
void lease_forget_loan(struct lease *task); /* which has given up its slots */
