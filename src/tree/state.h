/* The inside of a node, for tree/node.c and tree/route.c only. Owners use tree/node.h. */
#pragma once

#include "tree/fence.h"
#include "tree/replay.h"

struct node {
    const struct node_ops *ops;
    void *ctx;
    bool (*deliver)(void *ctx, const struct message *m); /* see struct node_ops */
    bool root, suspended;
    bool shutting_down; /* hosts now await their last acknowledgements, so send those at once */
    bool detached;      /* this node has lost its parent, and may get another */
    uint32_t self;
    struct shared_message *config;
    struct neighbours neighbours;
    struct node_worlds worlds;
    struct fences fences;
    struct outbox outbox;
    struct inbox *inboxes; /* by host, at the launcher */
    size_t ninboxes;
    struct table stacks_passed; /* see tree/stack_merge.h */
};
