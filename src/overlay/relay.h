/* A node of the tree, joined to real links: the part that the launcher and the daemons share. */
#pragma once

#include "base/list.h"
#include "boot/agent/login.h"
#include "tree/node.h"

struct relay_ops {
    bool (*deliver)(void *ctx, enum message type, struct reader *body);
    void (*world)(void *ctx, const struct world *world);
    size_t (*backlog)(void *ctx, enum lane lane);
    /* The COUNT hosts from FIRST have no daemon, because the first could not be reached. */
    void (*unreached)(void *ctx, uint32_t first, uint32_t count, uint32_t spent_ms,
                      const struct error *why);
    void (*lost_child)(void *ctx, enum loss loss, const struct error *why);
    void (*lost_parent)(void *ctx, const struct error *why);
};

struct relay {
    struct loop *loop;
    struct node *node;
    struct node_ops node_ops;
    const struct relay_ops *ops;
    void *ctx;

    const struct tree_config *config;
    const struct interfaces *interfaces;
    uint32_t first;
    char *const *names; /* from FIRST */
    uint32_t *shares;   /* from FIRST: how many hosts each child answers for */

    struct logins *logins;
    struct peer *parent;
    struct list children;
    struct list finished; /* remote children that are kept to hear the outcome */
    bool keep_finished, ending;
    struct timer tick;
};

/* Gives a relay to whatever gets daemons on hosts, as the context for these. */
extern const struct arrival_ops relay_arrivals;

void relay_init(struct relay *r, struct loop *loop, const struct relay_ops *ops, void *ctx);
void relay_fini(struct relay *r);
void relay_set_parent_take(struct relay *r, struct link *link);
/* Everything is borrowed. NAMES are those of the COUNT hosts from FIRST. */
void relay_start(struct relay *r, const struct tree_config *config,
                 const struct interfaces *interfaces, uint32_t first, uint32_t count,
                 char *const *names);

/* Logs in to host FIRST, which is to answer for COUNT hosts. */
void relay_log_in(struct relay *r, uint32_t first, uint32_t count, uint32_t patience_ms);
/* From now on no login goes ahead. */
void relay_end(struct relay *r);
void relay_drop_children(struct relay *r);
bool relay_is_alone(const struct relay *r); /* every child has finished, and every agent */
void relay_say_goodbye(struct relay *r, struct span bye); /* to the finished children */

/* Messages of this process. The first empties BODY; the last is for a drained node. */
void relay_send(struct relay *r, enum message type, struct buf *body);
void relay_fail(struct relay *r, enum loss loss, const struct error *why);
void relay_send_done(struct relay *r);

const struct link *relay_parent_link(const struct relay *r);
