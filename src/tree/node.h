/* One process's part in the tree: routing, fences, flow control and liveness. A node is fed frames
 * and clock ticks, and makes no system call.
 *
 * Hosts are numbered. Each child is given a range of hosts, called its share, and runs on the first
 * of them. The child is responsible for its share, except for hosts that it hands back or loses.
 * The launcher is the node that has no parent and no host of its own. */
#pragma once

#include "tree/message.h"

/* A neighbour is lost once it has been silent for this many ticks, or up to one more. */
enum { NODE_TICKS = 4 };

/* No callback may free the node or drop a neighbour. HANDLE is the pointer that the node's owner
 * supplied for that neighbour. */
struct node_ops {
    void (*write)(void *handle, struct span head, struct span body);
    void (*written)(void *handle); /* no more writes follow for now, so flush them */
    /* Handles a message for this process. Returns false if the message is malformed. */
    bool (*deliver)(void *ctx, const struct message *m);
    /* How many bytes from LANE this process has received and has yet to write out or consume. */
    size_t (*backlog)(void *ctx, enum lane lane);
};

struct node *node_new(const struct node_ops *ops, void *ctx);
void node_free(struct node *node);

/* Makes this the launcher's node. CONFIG is an encoded struct tree_config. */
void node_make_root(struct node *node, uint32_t hosts, struct span config);
void node_grow(struct node *node, uint32_t hosts); /* launcher only: HOSTS is the new total */
/* Call before anything is sent, on every node of a tree in which daemons can re-attach. */
void node_make_reliable(struct node *node);
struct neighbour *node_set_parent(struct node *node, void *handle); /* also replaces a lost one */
/* Adds a child, and sends it the config and its share: the COUNT hosts from FIRST. */
struct neighbour *node_adopt(struct node *node, uint32_t first, uint32_t count, char *const *names,
                             void *handle);
/* Adopts a running daemon that has lost its parent. The daemon is responsible for the COUNT hosts
 * from FIRST; HOSTS is the set of those that are thought to be still at or below it. */
struct neighbour *node_readopt(struct node *node, uint32_t first, uint32_t count, struct span hosts,
                               void *handle);
void node_drop(struct node *node, struct neighbour *n);
/* A detached node has lost its parent and is looking for a new one. Meanwhile its upward lanes
 * count as congested, so the ranks' output waits. */
void node_set_detached(struct node *node, bool detached);
/* Drops a child, and tells the launcher which hosts went with it. */
void node_lose(struct node *node, struct neighbour *child, enum loss loss, const struct error *why);
/* The size of each child's share, its own host included, when a node has HOSTS hosts below it. */
uint32_t node_share_size(uint32_t hosts, uint32_t fanout);

enum feed_result { FEED_OK, FEED_DONE, FEED_BAD };

/* Handles a frame from a neighbour. FEED_DONE means that the child FROM has finished, and so has
 * every daemon below it. FEED_BAD means that the frame is malformed. */
enum feed_result node_feed(struct node *node, struct neighbour *from, struct span frame);
/* Writes the messages and credit that are due. Call it before the event loop waits. */
void node_flush(struct node *node);

/* Routes a message that this process sends. M's host field is set to this host, unless the field
 * names the destination. MSG_FENCE is one rank's entry to a fence; MSG_RELEASE is delivered when
 * all members have entered. */
void node_send(struct node *node, const struct message *m);
struct sender node_sender(struct node *node);

/* The world with this ID, or NULL. A world is known from when its MSG_WORLD is delivered until its
 * MSG_FORGET has been delivered. */
struct world *node_world(const struct node *node, uint32_t id);

/* Whether senders on this lane should wait. */
bool node_is_congested(const struct node *node, enum lane lane);
/* Whether the launcher has acknowledged every message that this host has sent. */
bool node_is_acknowledged(const struct node *node);
bool node_is_drained(const struct node *node); /* nothing is queued for the parent */

/* Counts one tick of silence against N, and pings N if it is a child. Returns false if N has been
 * silent too long. */
bool node_tick(struct node *node, struct neighbour *n);
