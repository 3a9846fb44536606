/* One node's part in fences. A fence is PMI's and PMIx's barrier, which also exchanges data among
 * its member ranks. Each node merges the arrivals from below and passes them up, as far as the
 * lowest node that has all the members below it. The release comes down by the same path.
 *
 * A rank's exit and a fence's release pass through a node in the order in which they happened. So a
 * member that exits without entering is detected with no extra message and no timer. */
#pragma once

#include "tree/neighbours.h"
#include "tree/worlds.h"

struct fences {
    struct neighbours *neighbours;
    const struct node_worlds *worlds;
    uint32_t self;     /* NO_HOST at the launcher */
    struct sender own; /* sends this node's messages; a release goes to this host's ranks */

    /* Set if the tree must survive the loss of a daemon. Each node then keeps its arrivals until
     * their release, and the launcher completes every fence that spans hosts and keeps the latest
     * releases, to send them again. */
    bool reliable;
    struct list recent;
    size_t recent_bytes;

    struct list open;
    struct table by_name;
    uint32_t released;
};

void fences_fini(struct fences *all);

/* A rank of this host enters a fence. */
void fences_enter(struct fences *all, const struct message *entry);
/* These handle an arrival from a child and a release from the parent. The first returns false if
 * the message is malformed. */
bool fences_take_arrival(struct fences *all, struct neighbour *child, const struct message *m);
void fences_take_release(struct fences *all, const struct message *m);

void fences_note_exit(struct fences *all, uint32_t world, uint32_t rank);
/* Marks ranks as dead: open and future fences no longer wait for them. */
void fences_note_death(struct fences *all, uint32_t world, const struct msg_death *death);
void fences_resend(struct fences *all); /* sends the kept arrivals again, to a new parent */
/* Call when some hosts are no longer below this node. */
void fences_note_unrouted(struct fences *all);
void fences_forget(struct fences *all, uint32_t world_or_job);
