/* Fences, as one node of the tree sees them. Arrivals go up merged, as far as the members' lowest
 * common parent, and the release comes down the same way.
 *
 * A rank's exit and a fence's release pass through a node in their true order. So a member that
 * exits without entering is found with no message of its own and no timer. */
#pragma once

#include "tree/neighbours.h"
#include "tree/worlds.h"

struct fences {
    struct neighbours *neighbours;
    const struct node_worlds *worlds;
    uint32_t self;     /* NO_HOST at the launcher */
    struct sender own; /* routes a message of this node's; a release goes to this host's ranks */

    /* A daemon on the way may be lost. So arrivals are kept until their release, the launcher
     * completes every fence that spans hosts, and it keeps the latest releases to send again. */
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
/* These take what comes from a child and from the parent. False if it is malformed. */
bool fences_take_arrival(struct fences *all, struct neighbour *child, const struct message *m);
void fences_take_release(struct fences *all, const struct message *m);

void fences_note_exit(struct fences *all, uint32_t world, uint32_t rank);
/* From now on, fences go on without these ranks. */
void fences_note_death(struct fences *all, uint32_t world, const struct msg_death *death);
void fences_resend(struct fences *all); /* to a new parent */
/* Call when some hosts are no longer below this node. */
void fences_note_unrouted(struct fences *all);
void fences_forget(struct fences *all, uint32_t world_or_job);
