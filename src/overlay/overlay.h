/* Connects a node of the tree (tree/node.h), which makes no system calls, to real links and timers.
 * The launcher and each daemon have one overlay. It also starts or invites the node's children, and
 * notices when a neighbour is lost. */
#pragma once

#include "base/list.h"
#include "boot/agent/logins.h"
#include "tree/node.h"

struct overlay_ops {
    bool (*deliver)(void *ctx, const struct message *m);
    size_t (*backlog)(void *ctx, enum lane lane);
    /* Host FIRST could not be reached, so none of the COUNT hosts from FIRST has a daemon. */
    void (*unreached)(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why);
    void (*lost_parent)(void *ctx, const struct error *why);
};

struct overlay {
    struct loop *loop;
    struct node *node;
    struct node_ops node_ops;
    const struct overlay_ops *ops;
    void *ctx;

    const struct tree_config *config;
    const struct interfaces *interfaces;
    uint32_t first, count;
    char *const *names; /* host names, indexed by host - FIRST */
    uint32_t *shares;   /* indexed likewise: how many hosts each child is responsible for */

    struct logins *logins;
    struct invitations *invitations;
    struct peer *parent;
    struct list children;
    struct list finished; /* --join children that are done, kept to be told how the job ended */
    bool ending;
    uint32_t host_ms; /* how long a neighbour may be silent; 0 for no limit */
    struct timer tick;
};

/* The callbacks to give to any code that starts daemons for an overlay. Pass the overlay as their
 * context. */
extern const struct arrival_ops overlay_arrivals;

void overlay_init(struct overlay *o, struct loop *loop, const struct overlay_ops *ops, void *ctx);
void overlay_fini(struct overlay *o);
void overlay_set_parent_take(struct overlay *o, struct link *link);
/* All arguments are borrowed. NAMES holds the names of the COUNT hosts from FIRST. */
void overlay_start(struct overlay *o, const struct tree_config *config,
                   const struct interfaces *interfaces, uint32_t first, uint32_t count,
                   char *const *names);

/* At the launcher only: extends the tree to COUNT hosts, whose names are NAMES. */
void overlay_grow(struct overlay *o, uint32_t count, char *const *names);
/* Adopts a daemon that has lost its parent; see node_readopt(). */
void overlay_readopt_take(struct overlay *o, uint32_t host, uint32_t count, struct span hosts,
                          struct link *link);

/* Logs in to host FIRST and starts a daemon there, which becomes a child that is responsible for
 * the COUNT hosts from FIRST. */
void overlay_log_in(struct overlay *o, uint32_t first, uint32_t count, uint32_t patience_ms);
/* As overlay_log_in, for a host that has joined: asks the launcher to send that host here. */
void overlay_invite(struct overlay *o, uint32_t first, uint32_t count);
/* Makes host FIRST, which is already connected by LINK, a child that is responsible for the COUNT
 * hosts from FIRST. */
void overlay_adopt_take(struct overlay *o, uint32_t first, uint32_t count, struct link *link);
/* Replaces the config's limit on how long a neighbour may be silent. A HOST_MS of 0 is ignored. */
void overlay_set_patience(struct overlay *o, uint32_t host_ms);
/* Begins the shutdown: cancels pending logins and invitations, and starts no new login. */
void overlay_end(struct overlay *o);
void overlay_drop_children(struct overlay *o);
/* Drops every child, and reports each to the launcher as lost for the reason HOW. */
void overlay_lose_children(struct overlay *o, const char *how);
/* Whether every child has finished and every launch agent has exited. */
bool overlay_is_alone(const struct overlay *o);
/* Sends BYE to the children that have finished. */
void overlay_say_goodbye(struct overlay *o, const struct message *bye);

/* Tells the parent that this daemon and all below it have finished. Requires node_is_drained(). */
void overlay_send_done(struct overlay *o);

const struct link *overlay_parent_link(const struct overlay *o);
