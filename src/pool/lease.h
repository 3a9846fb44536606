/* A job as its pool knows it: a place in the queue, and then slots, until its hosts have forgotten
 * it. The job numbers its hosts from 0, so its messages are translated here, both ways. It makes no
 * system call. */
#pragma once

#include "placement/config.h"
#include "pool/name_service.h"
#include "pool/queue.h"
#include "tree/node.h"

/* Jobs that run at once must differ in MASTER_PORT. These are below the ports that Linux hands out,
 * and those of PyTorch's own default. */
enum { FIRST_MASTER_PORT = 20000, MASTER_PORTS = 9000 };

/* All the leases of one pool. */
struct leases {
    struct node *root;
    struct sender tree;
    const struct tree_config *config;
    struct slots slots;
    struct list queue, active;
    struct table by_id;
    struct name_service names;
    bool may_start; /* slots have come free, or the queue has changed */
    uint32_t last_number, last_port;
    uint16_t port_users[MASTER_PORTS];
    uint64_t started;
    struct error closed;  /* why no more jobs start; its status is 0 otherwise */
    uint64_t turned_away; /* for that reason */

    /* Kept only if hosts may re-attach. */
    struct buf *forgotten; /* by host: the numbers of the last jobs that it was told to forget */
    struct buf replies;    /* of the name service; see tree/recent.h */
};

/* How the job's owner hears of things. None of these may close the lease. */
struct lease_ops {
    void (*granted)(void *ctx, struct span grant); /* see pool/grant.h */
    void (*refused)(void *ctx, const struct error *why);
    bool (*deliver)(void *ctx, const struct message *m); /* false if it is malformed */
    void (*warned)(void *ctx, const struct error *why);  /* the job must start no further attempt */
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
        uint8_t answers;     /* to the end of the job; with END_ANSWERS it is clean */
    } * members;
    size_t nmembers, awaited;
    uint32_t *worlds;
    size_t nworlds;
    bool releasing; /* its slots go back as soon as its hosts are clean */
    const struct demand *requeue;

    bool paused, killed;   /* as its hosts were last told */
    bool rerouted;         /* daemons that no longer lead to its hosts may know its worlds */
    uint32_t resends_owed; /* by the job, which begins each with MSG_JOB */
};

/* Everything is borrowed. */
void leases_init(struct leases *all, const struct hosts *names, const struct host_info *info,
                 const struct tree_config *config, struct node *root);
void leases_fini(struct leases *all); /* once all are closed */

void leases_start_due(struct leases *all);
/* The lease that a message from the tree is about, or NULL. */
struct lease *leases_find(const struct leases *all, uint32_t world);
void leases_lose_hosts(struct leases *all, const struct message *lost);
void leases_note_unrouted(struct leases *all, struct span hosts); /* lost, or yet to re-attach */
void leases_take_reattached(struct leases *all, struct span hosts);
void leases_signal(struct leases *all, int number);
/* Refuses every job that has yet to start, now and later, and warns those that run. */
void leases_close(struct leases *all, const struct error *why);

/* Joins the queue. D and LABEL are borrowed until it is closed. NULL if it can never fit. */
struct lease *lease_open(struct leases *all, const struct demand *d, const char *label,
                         const struct lease_ops *ops, void *ctx, struct error *err);
/* Ends the job if it has not ended, and frees the lease once its hosts are clean. */
void lease_close(struct lease *l);
/* Gives the slots back and joins the queue again. The next grant has a new number. */
void lease_renew(struct lease *l);

bool lease_send(struct lease *l, const struct message *m); /* false if no job may send that */
bool lease_take(struct lease *l, const struct message *m); /* from the tree */

/* The rest is only for lease.c and lease_hosts.c. */

struct member *lease_find_member(const struct lease *l, uint32_t host);
void lease_add_own_hosts(struct lease *l);
/* And announces the job there. */
void lease_add_hosts_of(struct lease *l, const struct lease *other);
/* To those of its own hosts that OWN names, or with no OWN to every host that knows of the job. */
void lease_send_to_members(const struct lease *l, struct message m, const struct span *own);
/* Announces a job with no settings to the hosts that are to start none of its ranks, which at its
 * end is all of them. A host ignores a job that it knows already. */
void lease_announce_empty_job(const struct lease *l);
void lease_announce_world(const struct lease *l, const struct world *world);
void lease_forget(struct lease *l, uint32_t world_or_job);
