/* The order in which a pool's jobs start: first come, first served, but a job that fits may pass
 * one that does not. Once as many ranks have passed a job as the pool has slots, whatever comes
 * free that it could use is kept for it. So nothing starves. It makes no system call. */
#pragma once

#include "base/list.h"
#include "pool/claim.h"

enum { QUEUE_LOOKAHEAD = 64 }; /* a job further back than this passes none */

/* The queue is a list of waiters. */
struct waiter {
    struct list_link link;
    struct claim claim;
    uint64_t passed_by; /* how many ranks have started ahead of this job */
};

/* Removes the next job that may start, and takes its slots into OUT. NULL if there is none. */
struct waiter *queue_next(struct list *queue, struct slots *slots, struct portions *out);
