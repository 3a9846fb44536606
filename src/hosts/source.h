/* A source of hosts: how a fleet learns of its hosts and gets a daemon on each. There are three:
 *
 *   login    starts each daemon through an agent, such as ssh or srun
 *   connect  calls daemons that are already listening (--connect)
 *   join     waits for hosts to call the launcher (--join)
 */
#pragma once

#include "boot/join/server.h"
#include "boot/standing/client.h"
#include "hosts/launcher_host.h"
#include "hosts/roster.h"
#include "plan/plan.h"

/* The user's choice of source, and what that source needs. Everything is borrowed. */
struct host_access {
    const struct source_ops *source;
    const struct credentials *credentials; /* for source_connect */
    struct join_server *join_server;       /* for source_join */
    /* For source_login: NULL, or called when Slurm has signalled the step of some daemon. */
    void (*step_signalled)(void *step_ctx, int number);
    void *step_ctx;
};

extern const struct source_ops source_login, source_connect, source_join;

/* The parts of the fleet that a source works on. */
struct source {
    struct loop *loop;
    struct plan *plan;
    struct host_access access;
    struct overlay *overlay;
    struct roster *roster;
    struct launcher_host *local;
    void (*too_late)(void *ctx); /* to call if too few hosts have come by --launch-timeout */
    void *ctx;

    uint32_t offered;        /* set by OPEN: how many hosts are meant for ranks, spares aside */
    uint32_t prior_attempts; /* set by GATHER: how many attempts an earlier launcher began */
    void *state;             /* private to the implementation */
};

struct source_ops {
    /* True if hosts come by themselves. The launcher then cannot ask for a host by name, a lost
     * host's number may go to another machine, and looking for replacements costs nothing. */
    bool hosts_volunteer;

    void (*open)(struct source *s);
    /* Whether some daemons will be children of other daemons, and not of the launcher. */
    bool (*forms_levels)(const struct source *s);
    void (*start_all)(struct source *s);
    /* Gets a daemon on one host, as a child of the launcher. */
    void (*start)(struct source *s, uint32_t host, uint32_t patience_ms);

    /* The rest may be NULL. */

    /* Polled until it returns true, which means that the plan now lists the hosts. */
    bool (*gather)(struct source *s);
    /* Before START is called for a host that has failed. False if no machine can take its place. */
    bool (*replace)(struct source *s, uint32_t host);
    /* Appends to the plan a host that is waiting outside the fleet. False if there is none. */
    bool (*add_waiting)(struct source *s);
    void (*list_waiting)(const struct source *s, struct strv *names);
    void (*invite)(struct source *s, const struct message *m); /* passes on a MSG_INVITE */
    void (*note_up)(struct source *s, uint32_t host);
    /* Says which hosts are awaited. False leaves it to the fleet to list them by name. */
    bool (*describe_missing)(const struct source *s, struct buf *out);
    void (*cancel)(struct source *s); /* no more daemons are wanted */
    /* Tells hosts outside the tree how the job ended. AGAIN asks them to await a new launcher. */
    void (*dismiss)(struct source *s, const struct error *verdict, bool again);
    void (*close)(struct source *s);
};
