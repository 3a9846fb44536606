/* One process's part in the tree: routing, fences, flow control and liveness. It is fed frames and
 * ticks, and makes no system call.
 *
 * Hosts are numbered. Each child is the first host of a range, and answers for that range, less
 * what it hands back or loses. The launcher is the node with no parent, and no host of its own. */
#pragma once

#include "tree/message.h"

/* A host is lost after this many ticks, and up to one more, without a word. */
enum { NODE_TICKS = 4 };

/* None of these may free the node or drop a neighbour. HANDLE is what the owner gave for one. */
struct node_ops {
    void (*write)(void *handle, struct span head, struct span body);
    void (*written)(void *handle); /* that is all for now */
    /* A message for this process. False if it is malformed. */
    bool (*deliver)(void *ctx, const struct message *m);
    /* How many of a lane's bytes this process has taken and not yet got rid of. */
    size_t (*backlog)(void *ctx, enum lane lane);
};

struct node *node_new(const struct node_ops *ops, void *ctx);
void node_free(struct node *node);

/* Makes this the launcher's node. CONFIG is an encoded struct tree_config. */
void node_make_root(struct node *node, uint32_t hosts, struct span config);
void node_grow(struct node *node, uint32_t hosts); /* the launcher's, to that many */
/* Call before anything is sent, on every node of a tree in which daemons can re-attach. */
void node_make_reliable(struct node *node);
struct neighbour *node_set_parent(struct node *node, void *handle); /* or a new one */
/* Takes a child on, and sends it the config and its share: the COUNT hosts from FIRST. */
struct neighbour *node_adopt(struct node *node, uint32_t first, uint32_t count, char *const *names,
                             void *handle);
/* Takes on a running daemon that has lost its parent. It answers for the COUNT hosts from FIRST, of
 * which HOSTS are thought to be still below it. */
struct neighbour *node_readopt(struct node *node, uint32_t first, uint32_t count, struct span hosts,
                               void *handle);
void node_drop(struct node *node, struct neighbour *n);
/* While it looks for a new parent, output waits. */
void node_set_detached(struct node *node, bool detached);
/* Drops a child, and tells the launcher which hosts went with it. */
void node_lose(struct node *node, struct neighbour *child, enum loss loss, const struct error *why);
/* How many of these HOSTS each child answers for, itself included. */
uint32_t node_share_size(uint32_t hosts, uint32_t fanout);

enum feed_result { FEED_OK, FEED_DONE, FEED_BAD };

/* FEED_DONE: that child has finished, and so have all below it. */
enum feed_result node_feed(struct node *node, struct neighbour *from, struct span frame);
/* Writes whatever is due. Call it before waiting. */
void node_flush(struct node *node);

/* Routes a message of this process. It fills in HOST where that is the sender. MSG_FENCE is one
 * rank's entry, and MSG_RELEASE is delivered when all have entered. */
void node_send(struct node *node, const struct message *m);
struct sender node_sender(struct node *node);

/* From when its MSG_WORLD is delivered until its MSG_FORGET has been; otherwise NULL. */
struct world *node_world(const struct node *node, uint32_t id);

/* Whether senders on this lane should wait. */
bool node_is_congested(const struct node *node, enum lane lane);
/* Whether the launcher has all that this host has sent. */
bool node_is_acknowledged(const struct node *node);
bool node_is_drained(const struct node *node); /* nothing waits to go up */

/* Pings a child, or counts a tick against the parent. False if it has been silent too long. */
bool node_tick(struct node *node, struct neighbour *n);
