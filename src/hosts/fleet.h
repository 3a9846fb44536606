/* The fleet: a launcher's hosts and their daemons, from the first login to the last exit. It is the
 * launcher's end of the tree. It carries jobs' messages, and knows nothing of what they mean. */
#pragma once

#include "hosts/losses.h"
#include "hosts/source.h"

enum { FINAL_WAIT_MS = 3000 }; /* for daemons to answer, once the user insists on ending */

enum fleet_stage {
    FLEET_GATHERING, /* the source has yet to say which hosts there are */
    FLEET_LAUNCHING,
    FLEET_UP, /* every host is up, or has failed */
    FLEET_ENDING,
    FLEET_OVER,
};

struct fleet_ops {
    /* Gets every message for the launcher except MSG_HOST_UP, MSG_INVITE and MSG_HAND_BACK. The
     * message's host is valid, or NO_HOST if the launcher itself made the message. A MSG_LOST names
     * only hosts that will not re-attach. Returns false if the message is malformed. */
    bool (*deliver)(void *ctx, const struct message *m);
    size_t (*backlog)(void *ctx, enum lane lane); /* bytes of output that await their reader */
    /* No daemon could be started on HOST, which is NO_HOST if too few hosts joined in time. Returns
     * true to go on with the hosts that would have been below HOST in the tree. */
    bool (*unreached)(void *ctx, uint32_t host, const struct error *why);
};

/* Owners may read the fields down to MOST, and write none. */
struct fleet {
    struct loop *loop;
    struct plan *plan;
    enum fleet_stage stage;
    struct roster roster;
    struct overlay overlay;
    struct source source;
    uint32_t least, most; /* how many hosts a job needs and can use; equal unless it is elastic */

    /* If the owner sets this, it gets MSG_TUNNEL_UP, and also MSG_LOST and MSG_REATTACHED. */
    struct sender tunnels;

    const struct fleet_ops *ops;
    void *ctx;
    struct launcher_host local;
    struct losses losses;
    struct timer final_wait;
    uint8_t last_signal; /* the last one that a daemon reported, and when */
    uint64_t last_signal_ms;
    bool was_suspended;
    struct msg_shutdown shutdown; /* the last one sent, for hosts that re-attach later */
};

/* Everything is borrowed. Logins begin at the first fleet_advance. The fleet writes to PLAN only
 * what it alone can know: the hosts that it gains, and the address for re-attachment. */
struct fleet *fleet_new(struct loop *loop, struct plan *plan, struct host_access access,
                        const struct fleet_ops *ops, void *ctx);
void fleet_free(struct fleet *f);

void fleet_advance(struct fleet *f); /* call before each wait, after the jobs have been advanced */
void fleet_send(struct fleet *f, const struct message *m);
bool fleet_is_congested(const struct fleet *f, enum lane lane);

bool fleet_hosts_volunteer(const struct fleet *f); /* see struct source_ops */
/* Whether so many hosts have failed for good that LEAST can no longer be up. */
bool fleet_is_short_of_hosts(const struct fleet *f);
/* Tries again to get a daemon on each host that has none. */
void fleet_restore(struct fleet *f);
/* Adds the entries of HOSTS that lie past the fleet's last host, and starts their daemons. */
void fleet_add_hosts(struct fleet *f, const struct hosts *hosts);
/* Adds one of the hosts that wait outside the fleet, if there is any. */
void fleet_add_waiting(struct fleet *f);
void fleet_list_waiting(const struct fleet *f, struct strv *names);
/* Tells the owner, through UNREACHED, that the missing hosts have run out of time. */
void fleet_give_up_waiting(struct fleet *f);
/* Appends, for example, "2 of 40 hosts: n7, n9". */
void fleet_describe_missing(const struct fleet *f, struct buf *out);

/* Stops or continues every rank. The order has been written to the links when this returns. */
void fleet_suspend(struct fleet *f, bool suspended);
/* Hosts that joined print their own ranks' output. Tells them not to wait for a slow reader. */
void fleet_drop_unread_output(struct fleet *f);

enum fleet_end {
    END_PATIENTLY,
    END_SURELY,  /* a silent host is given up, even with --host-timeout 0 */
    END_AT_ONCE, /* ranks get no grace period, and daemons get FINAL_WAIT_MS */
};

/* Ends every job and every daemon. It may be called again with a firmer HOW. */
void fleet_end(struct fleet *f, enum fleet_end how);
/* Once the fleet is over: tells the hosts that joined how the job ended. AGAIN asks them to wait
 * for a new launcher. */
void fleet_say_goodbye(struct fleet *f, const struct error *verdict, bool again);
