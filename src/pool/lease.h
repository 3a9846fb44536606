/* A job as its pool knows it: a place in the queue, and then slots, until its hosts have forgotten
 * it. The job numbers its hosts from 0, so its messages are translated here, both ways. It makes no
 * system call. */
#pragma once

#include "job/world.h"
#include "pool/name_service.h"
#include "pool/queue.h"

/* Jobs that run at once must differ in MASTER_PORT. These are below the ports that Linux hands out,
 * and those of PyTorch's own default. */
enum { FIRST_MASTER_PORT = 20000, MASTER_PORTS = 9000 };

struct leases_ops {
    void (*send)(void *ctx, const struct message *m);
    const struct world *(*world)(void *ctx, uint32_t id); /* as node_world at the root */
};

/* All the leases of one pool. */
struct leases {
    const struct leases_ops *ops;
    void *ctx;
    struct slots slots;
    struct list queue, active;
    struct table by_id;
    struct name_service names;
    bool may_start; /* slots have come free, or the queue has changed */
    uint32_t last_number, last_port;
    uint16_t port_users[MASTER_PORTS];
    uint64_t started;
};

/* How the job's owner hears of things. None of these may close the lease. */
struct lease_ops {
    void (*granted)(void *ctx, struct span grant); /* see pool/grant.h */
    void (*refused)(void *ctx, const struct error *why);
    bool (*deliver)(void *ctx, const struct message *m); /* false if it is malformed */
};

enum lease_state {
    LEASE_IDLE, /* refused, or finished with */
    LEASE_QUEUED,
    LEASE_GRANTED,
    LEASE_ANNOUNCED, /* its hosts know of the job */
    LEASE_ENDING,
};

struct lease {
    struct waiter waiter;
    struct list_link link; /* among the active */
    struct leases *all;
    const struct lease_ops *ops; /* NULL once closed */
    void *ctx;
    const char *label; /* the owner's, for --status */
    enum lease_state state;
    uint32_t id, port;
    struct portions portions; /* by the job's own numbers */

    /* The hosts that know of the job, in order: its own, and those of jobs that it has met. */
    struct member {
        uint32_t host;
        uint32_t own_number; /* or NO_HOST */
        uint8_t answers_owed;
    } * members;
    size_t nmembers, awaited;
    uint32_t *worlds;
    size_t nworlds;
    bool releasing; /* its slots go back as soon as its hosts are clean */
    const struct demand *requeue;
};

/* NAMES and INFO are borrowed. SEED picks the first port. */
void leases_init(struct leases *all, const struct hosts *names, const struct host_info *info,
                 uint32_t seed, const struct leases_ops *ops, void *ctx);
void leases_fini(struct leases *all); /* once all are closed */

void leases_start_due(struct leases *all);
/* The lease that a message from the tree is about, or NULL. */
struct lease *leases_find(const struct leases *all, uint32_t world);
void leases_lose_hosts(struct leases *all, const struct message *lost);
void leases_signal(struct leases *all, int number);

/* Joins the queue. D and LABEL are borrowed until it is closed. NULL if it can never fit. */
struct lease *lease_open(struct leases *all, const struct demand *d, const char *label,
                         const struct lease_ops *ops, void *ctx, struct error *err);
/* Ends the job if it has not ended, and frees the lease once its hosts are clean. */
void lease_close(struct lease *l);
/* Gives the slots back and joins the queue again, under the same number. */
void lease_renew(struct lease *l);

bool lease_send(struct lease *l, const struct message *m); /* false if no job may send that */
bool lease_take(struct lease *l, const struct message *m); /* from the tree */
