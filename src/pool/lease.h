/* A lease is a job as its pool knows it: first a place in the queue, and then slots, until the
 * hosts have cleaned up after the job. A job numbers its hosts from 0, so its messages are
 * translated here in both directions. This module makes no system call. */
#pragma once

#include "pool/lease_table.h"

/* CONFIG and ROOT are borrowed. */
void leases_init(struct leases *all, const struct hosts *names, const struct host_info *info,
                 const struct tree_config *config, struct node *root);
void leases_fini(struct leases *all); /* once all are closed */

void leases_start_due(struct leases *all);
void leases_lose_hosts(struct leases *all, const struct message *lost);
void leases_signal(struct leases *all, int number);
/* Refuses every job that has yet to start, now and later, and warns those that run. */
void leases_close(struct leases *all, const struct error *why);

/* Queues a job. D and LABEL are borrowed until the lease is closed. NULL if the job can never fit.
 */
struct lease *lease_open(struct leases *all, const struct demand *d, const char *label,
                         const struct lease_ops *ops, void *ctx, struct error *err);
/* Ends the job if it has not ended, and frees the lease once its hosts are clean. */
void lease_close(struct lease *l);
/* Gives the slots back and joins the queue again. The next grant has a new number. */
void lease_renew(struct lease *l);

bool lease_send(struct lease *l,
                const struct message *m); /* from the job; false if jobs may not send M */
bool lease_take(struct lease *l, const struct message *m); /* from the tree */
