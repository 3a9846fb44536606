/* The tree: the hosts and their daemons, from the first login to the last exit. It carries jobs'
 * messages, and knows nothing of what they mean. */
#pragma once

#include "boot/join/server.h"
#include "hosts/start_daemons.h"

enum { FINAL_WAIT_MS = 3000 }; /* for daemons to answer, once the user wants out */

enum tree_stage {
    TREE_JOINING, /* hosts are coming by themselves */
    TREE_LAUNCHING,
    TREE_UP, /* every host is up, or has failed */
    TREE_ENDING,
    TREE_OVER,
};

enum host_state {
    HOST_STARTING,
    HOST_UP,
    HOST_DETACHED,       /* its parent is lost, and it should call us */
    HOST_DETACHED_EARLY, /* the same while it was starting: a login to it may be under way */
    HOST_ABSENT,         /* a place for a host that has yet to join */
    HOST_UNREACHED,
    HOST_LEAVING, /* its daemon was told to stop */
    HOST_LOST,
};

/* How the hosts are reached, other than by an agent. Each is NULL unless it is in use. */
struct tree_access {
    const struct credentials *credentials;
    struct join_server *join_server;
};

struct tree_ops {
    /* Gets every message for the launcher but MSG_HOST_UP, MSG_INVITE and MSG_HAND_BACK. HOST is a
     * valid one, or NO_HOST in the launcher's own. A MSG_LOST names only hosts that will not
     * re-attach. False if it is malformed. */
    bool (*deliver)(void *ctx, const struct message *m);
    size_t (*backlog)(void *ctx, enum lane lane);
    /* HOST is NO_HOST if too few have joined in time. True to go on with the hosts below it. */
    bool (*unreached)(void *ctx, uint32_t host, const struct error *why);
};

struct tree {
    struct loop *loop;
    struct plan *plan;
    struct tree_access access;
    const struct tree_ops *ops;
    void *ctx;

    enum tree_stage stage;
    struct overlay overlay;
    struct daemon_starter starter;
    struct timer deadline;

    struct strv names;
    struct host_info *info; /* these two by host */
    enum host_state *states;
    size_t starting, up, detached;
    size_t failed; /* hosts in any other state */

    struct joiner *joiners; /* nodes 1 and up */
    struct timer settle;    /* for more to join, once there are enough */
    bool settling;
    uint64_t enough_since_ms;
    struct attach_server *reattach_server; /* NULL unless daemons may re-attach */
    struct timer reattach_deadline;
    uint64_t reattach_due_ms;
    uint32_t *lost_above; /* by host, for a detached one: whose loss detached it */
    struct error reattach_loss;
    uint8_t last_signal; /* that a host which joined has had */
    uint64_t last_signal_ms;

    bool was_suspended;
    struct msg_shutdown shutdown; /* as it was sent last */
};

/* Everything is borrowed. Logins begin at once, and one may fail before this returns. */
struct tree *tree_new(struct loop *loop, struct plan *plan, struct tree_access access,
                      const struct tree_ops *ops, void *ctx);
void tree_free(struct tree *t);

void tree_advance(struct tree *t); /* call before each wait, after the jobs have sent theirs */
void tree_send(struct tree *t, const struct message *m);
bool tree_is_congested(const struct tree *t, enum lane lane);
void tree_hosts_up(const struct tree *t, struct buf *hosts);

/* Tries again to get a daemon on each host that has none: by a login, or from those that wait to
 * join. */
void tree_restore(struct tree *t);
void tree_grow(struct tree *t);       /* to the hosts that have been added to the plan */
void tree_add_joiner(struct tree *t); /* makes a new place for one that waits, if any does */
void tree_report_late_joiners(struct tree *t);

/* Stops or continues every rank, and returns once that has been written. */
void tree_suspend(struct tree *t, bool suspended);

/* Ends every job and every daemon. It may be called again, to be firmer. */
enum tree_end {
    END_PATIENTLY,
    END_SURELY,  /* a silent host is given up, even with --host-timeout 0 */
    END_AT_ONCE, /* with no grace, and a short time for the daemons */
};
void tree_end(struct tree *t, enum tree_end how);
/* Tells the hosts that joined how it ended. For a tree that is over. */
void tree_say_goodbye(struct tree *t, const struct error *verdict, bool again);

/* "2 of 40 hosts: n7, n9". */
void tree_describe_missing(const struct tree *t, struct buf *out);

/* The rest is only for tree.c, tree_joiners.c and tree_losses.c. */

static inline bool host_is_detached(enum host_state state)
{
    return state == HOST_DETACHED || state == HOST_DETACHED_EARLY;
}

void tree_set_state(struct tree *t, uint32_t host, enum host_state state);
void tree_make_root(struct tree *t); /* once the plan has its hosts */

void tree_allow_reattachment(struct tree *t);
bool tree_take_loss(struct tree *t, const struct message *m);
void tree_give_up_on_detached(struct tree *t);

void tree_open_to_joiners(struct tree *t);
void tree_gather_joiners(struct tree *t); /* makes the tree, once enough have come */
void tree_welcome_joiner(struct tree *t, uint32_t host, uint32_t count); /* as a child of ours */
void tree_invite_joiners(struct tree *t, const struct message *m);
void tree_release_joiner(struct tree *t, uint32_t host); /* it has a parent */
void tree_replace_joiner(struct tree *t, uint32_t host); /* if one waits for that place */
void tree_dismiss_joiners(struct tree *t, const struct error *verdict, bool again);
