/* A node's record of the worlds that have ranks on its own host or below it. */
#pragma once

#include "base/list.h"
#include "base/table.h"
#include "placement/world.h"

struct node_world {
    struct list_link link;
    struct node_world *older; /* the one before it among its job's worlds, or NULL */
    struct world *plan;
    uint32_t *exited; /* the ranks whose exits have passed through this node */
    size_t nexited;
    bool *dead; /* by rank; NULL until the launcher has announced a death */
};

/* A zeroed struct holds no worlds. */
struct node_worlds {
    struct list list;
    struct table by_id;
    struct table by_job; /* each job's newest world */
};

void node_worlds_fini(struct node_worlds *all);
struct node_world *node_worlds_add_take(struct node_worlds *all, struct world *plan);
struct node_world *node_worlds_find(const struct node_worlds *all, uint32_t id); /* or NULL */
struct world *node_worlds_plan(const struct node_worlds *all, uint32_t id);      /* or NULL */
void node_worlds_remove(struct node_worlds *all, uint32_t world_or_job);
