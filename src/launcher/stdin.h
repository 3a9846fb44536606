/* The launcher's stdin, read only as fast as the ranks take it, and never from the background. */
#pragma once

#include "base/loop.h"
#include "tree/node.h"

/* All zeros is one that has never been started. */
struct input {
    struct node *node; /* NULL while stopped */
    uint32_t host;     /* NO_HOST for all */
    struct watch watch;
    struct timer again;
    bool ended, started_before;
    off_t start;
};

/* After a restart, a file is read again from where it began. */
void input_start(struct input *in, struct loop *loop, struct node *node, uint32_t host);
void input_stop(struct input *in);
void input_resume(struct input *in); /* call before each wait */
