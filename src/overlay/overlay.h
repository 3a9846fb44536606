/* A node of the tree, joined to real links: the part that the launcher and the daemons share. */
#pragma once

#include "base/list.h"
#include "boot/agent/logins.h"
#include "tree/node.h"

struct overlay_ops {
    bool (*deliver)(void *ctx, const struct message *m);
    size_t (*backlog)(void *ctx, enum lane lane);
    /* The COUNT hosts from FIRST have no daemon, because the first could not be reached. */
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
    char *const *names; /* from FIRST */
    uint32_t *shares;   /* from FIRST: how many hosts each child answers for */

    struct logins *logins;
    struct invitations *invitations;
    struct peer *parent;
    struct list children;
    struct list finished; /* children that joined, which are kept to hear the outcome */
    bool ending;
    uint32_t host_ms; /* how long a neighbour may be silent; 0 for ever */
    struct timer tick;
};

/* Gives an overlay to whatever gets daemons on hosts, as the context for these. */
extern const struct arrival_ops overlay_arrivals;

void overlay_init(struct overlay *o, struct loop *loop, const struct overlay_ops *ops, void *ctx);
void overlay_fini(struct overlay *o);
void overlay_set_parent_take(struct overlay *o, struct link *link);
/* Everything is borrowed. NAMES are those of the COUNT hosts from FIRST. */
void overlay_start(struct overlay *o, const struct tree_config *config,
                   const struct interfaces *interfaces, uint32_t first, uint32_t count,
                   char *const *names);

/* The launcher's, to COUNT hosts with these NAMES. */
void overlay_grow(struct overlay *o, uint32_t count, char *const *names);
/* Takes on a daemon that has lost its parent: see node_readopt. */
void overlay_readopt_take(struct overlay *o, uint32_t host, uint32_t count, struct span hosts,
                          struct link *link);

/* Logs in to host FIRST, which is to answer for COUNT hosts. */
void overlay_log_in(struct overlay *o, uint32_t first, uint32_t count, uint32_t patience_ms);
/* The same for a host that has joined: has the launcher send it here. */
void overlay_invite(struct overlay *o, uint32_t first, uint32_t count);
/* Makes host FIRST a child, to answer for COUNT hosts. */
void overlay_adopt_take(struct overlay *o, uint32_t first, uint32_t count, struct link *link);
/* Replaces the config's limit on silence. */
void overlay_set_patience(struct overlay *o, uint32_t host_ms);
/* From now on no login goes ahead. */
void overlay_end(struct overlay *o);
void overlay_drop_children(struct overlay *o);
void overlay_lose_children(struct overlay *o, const char *how); /* and tells the launcher */
bool overlay_is_alone(const struct overlay *o); /* every child has finished, and every agent */
/* To the finished children. */
void overlay_say_goodbye(struct overlay *o, const struct message *bye);

/* Tells the parent that nothing is left here. The node must be drained. */
void overlay_send_done(struct overlay *o);

const struct link *overlay_parent_link(const struct overlay *o);
