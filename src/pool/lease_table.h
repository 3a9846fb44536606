/* The leases of one pool, and the number and MASTER_PORT that set each running job apart.
 * pool/lease.h says what a lease is. This module makes no system call. */
#pragma once

#include "pool/grant.h"
#include "pool/name_service.h"
#include "pool/queue.h"
#include "tree/node.h"

/* Jobs that run at once must differ in MASTER_PORT. This range lies below Linux's ephemeral ports
 * and below PyTorch's default port. */
enum { FIRST_MASTER_PORT = 20000, MASTER_PORTS = 9000 };

/* All the leases of one pool. */
struct leases {
    struct node *root;
    struct sender tree;
    const struct tree_config *config;
    struct slots slots;
    struct list queue, active;
    struct list launch_queue; /* launches inside tasks; while one waits, no other job starts */
    struct list reclaiming;   /* tasks whose launches have ended, and that wait for their slots */
    struct table by_id;
    struct name_service names;
    bool may_start;     /* slots have come free, or the queue has changed */
    uint32_t most_jobs; /* the highest job number to give out */
    uint32_t last_number, last_port;
    uint16_t port_users[MASTER_PORTS];
    uint64_t started;
    struct error closed;  /* why no more jobs start; its status is 0 otherwise */
    uint64_t turned_away; /* how many jobs were refused because of CLOSED */

    /* Kept only if hosts may re-attach. */
    struct buf *forgotten; /* by host: the numbers of the last jobs that it was told to forget */
    struct buf replies;    /* the name service's recent replies; see tree/recent.h */
};

/* Callbacks to the job's owner. None of them may close the lease. */
struct lease_ops {
    void (*granted)(void *ctx, struct grant grant); /* takes GRANT */
    void (*refused)(void *ctx, const struct error *why);
    bool (*deliver)(void *ctx, const struct message *m); /* false if it is malformed */
    void (*warned)(void *ctx, const struct error *why);  /* the job must start no further attempt */
    /* A launch inside this task has started or gone, or the task has its slots back. May be NULL.
     */
    void (*launches_changed)(void *ctx);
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
    struct list_link link; /* in the list of active leases */
    struct leases *all;
    const struct lease_ops *ops; /* NULL once closed */
    void *ctx;
    const char *label; /* borrowed from the owner, for --status */
    enum lease_state state;
    uint32_t id, port;
    uint64_t serial; /* how many grants the pool had made, with this one */
    /* Indexed by the job's own host numbers. The list stays until the next grant. */
    struct portions portions;

    /* The hosts that know of the job, sorted by their number in the pool: the job's own hosts, and
     * those of jobs that it has connected to through the name service. */
    struct member {
        uint32_t host;
        uint32_t own_number; /* the job's number for the host, or NO_HOST */
        uint8_t answers;     /* to MSG_END; after END_ANSWERS of them the host has cleaned up */
        bool is_lost;        /* so a daemon that now has this number knows nothing of the job */
    } * members;
    size_t nmembers, awaited;
    uint32_t *worlds;
    size_t nworlds;
    bool releasing; /* its slots go back as soon as its hosts are clean */
    const struct demand *requeue;

    /* A task lends its slots for as long as it has launches. */
    struct lease *task; /* that this job was launched inside, or NULL */
    struct list launches;
    struct list submitters; /* of those launches; see pool/submitters.h */
    struct list_link in_task, in_reclaiming;
    bool has_had_launches, has_lent, is_reclaiming;

    /* What this attempt has met, or a launch inside it. Each grant clears these. */
    /* A failure is the pool's own doing: a host could not take one job more, or a re-attachment has
     * cut a launch off from the pool. */
    bool deserves_rerun;
    bool launch_lost_host; /* if so, LAUNCH_WAS_CUT_OFF says whether ranks may live on there */
    bool launch_was_cut_off;
    uint32_t
        launch_failed_on; /* the host that the last launch's failure was put down to, or NO_HOST */

    bool paused;           /* the hosts were last told to hold back the job's output */
    struct msg_end end;    /* how the hosts were told to end the job */
    bool rerouted;         /* daemons that no longer lead to its hosts may know its worlds */
    uint32_t resends_owed; /* repeats that the job has yet to begin, each with a MSG_JOB */
};

/* The lease that a message from the tree is about, or NULL. */
struct lease *leases_find(const struct leases *all, uint32_t world);
/* Gives L a job number and a port, and adds it to the active leases. */
void leases_activate(struct leases *all, struct lease *l);
void leases_deactivate(struct leases *all, struct lease *l);
