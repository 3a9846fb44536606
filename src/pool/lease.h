/* A lease is a job as its pool knows it: first a place in the queue, and then slots, until the
 * hosts have cleaned up after the job. A job numbers its hosts from 0, so its messages are
 * translated here in both directions. This module makes no system call. */
#pragma once

#include "pool/lease_queue.h"

/* CONFIG and ROOT are borrowed. */
void leases_init(struct leases *all, const struct hosts *names, const struct host_info *info,
                 const struct tree_config *config, struct node *root);
void leases_fini(struct leases *all); /* once all are closed */

void leases_lose_hosts(struct leases *all, const struct message *lost);
void leases_rename_hosts(struct leases *all, const struct hosts *names); /* see slots_rename */
void leases_signal(struct leases *all, int number);
/* Refuses every job that has yet to start, now and later, and warns those that run. */
void leases_close(struct leases *all, const struct error *why);

/* Everything that is pointed to is borrowed until the lease is closed. */
struct lease_request {
    const struct demand *demand;
    const char *label;
    const struct lease_ops *ops;
    void *ctx;
    uint32_t failed_on; /* NO_HOST, or where an earlier try failed; the job then goes first */
    struct lease *task; /* NULL, or the running task that the job is launched inside */
    uint32_t task_host;
};

/* Queues a job. NULL if the job can never fit. */
struct lease *lease_open(struct leases *all, const struct lease_request *request,
                         struct error *err);
/* Ends the job if it has not ended, and frees the lease once its hosts are clean. */
void lease_close(struct lease *l);
/* Gives the slots back and goes to the head of the queue. The next grant has a new number. */
void lease_renew(struct lease *l);

bool lease_send(struct lease *l,
                const struct message *m); /* from the job; false if jobs may not send M */
bool lease_take(struct lease *l, const struct message *m); /* from the tree */
