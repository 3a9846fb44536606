/* A plain launch: a tree with one job. It starts each attempt when enough hosts are up, and ends
 * the tree with the job. It makes no system call of its own. */
#pragma once

#include "console/progress.h"
#include "hosts/membership.h"
#include "hosts/tree.h"
#include "job/job.h"

struct launch {
    struct loop *loop;
    struct plan *plan;
    struct tree_access access;
    struct output *output;
    struct job *job;
    struct tree *tree;     /* NULL until the first advance */
    struct doctor *doctor; /* for --doctor, which takes the place of the job's ranks */
    bool examining;
    bool insisted; /* the tree has had END_SURELY, or END_AT_ONCE */
    struct progress progress;

    struct membership members;
    bool waiting, settling; /* for hosts; and for more than the least */
    struct timer settle, retry, deadline;
    bool adding; /* hosts for a spawn, from FIRST_ADDED on */
    uint32_t first_added;
};

/* Everything is borrowed. INPUT may be NULL. */
void launch_init(struct launch *l, struct loop *loop, struct plan *plan, struct tree_access access,
                 struct output *output, struct input *input);
void launch_fini(struct launch *l);

/* Call before each wait. False once the job and the tree are over. */
bool launch_advance(struct launch *l);
void launch_kill(struct launch *l); /* after job_stop: with no grace */
void launch_suspend(struct launch *l, bool suspended);
/* Tells the hosts that joined how the job ended. */
void launch_say_goodbye(struct launch *l, const struct error *verdict);
