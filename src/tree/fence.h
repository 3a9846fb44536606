/* The fences that are open at one node of the tree, and the ranks below it that can no longer
 * enter one. A rank's exit and a fence's release pass through the same node in their true order, so
 * a deserter is found with no message of its own and no timer. */
#pragma once

#include "base/table.h"
#include "job/rank_set.h"

struct fence {
    struct fence *next;
    struct buf name;
    struct rank_set group;
    uint32_t expected, arrived; /* ranks at or below this node */
    struct buf data;
    uint32_t *sources; /* the hosts, ours or our children, that await the release */
    size_t nsources;
};

struct fences {
    struct table by_name;
    struct fence *open;
    struct rank_run *exited; /* one rank each */
    size_t nexited;
    uint32_t released; /* counted at the root, so that each release has a number of its own */
};

void fences_fini(struct fences *all);
struct fence *fence_find(const struct fences *all, struct span name);
struct fence *fence_open(struct fences *all, struct span name); /* NULL for a malformed name */
void fence_close(struct fences *all, struct fence *f);          /* takes it out of ALL */
void fence_free(struct fence *f);

/* A member that has exited, or NULL. */
const struct rank_run *fence_deserter(const struct fences *all, const struct fence *f);
/* Notes an exit, and says whether an open fence needs that rank. */
bool fences_note_exit(struct fences *all, uint32_t world, uint32_t rank);
