/* The launcher's stdin, on its way into the ranks of this host that read it. */
#pragma once

#include "base/list.h"
#include "base/loop.h"

/* All zeros, but for the loop, is ready for use. */
struct feed {
    struct loop *loop;
    struct buf pending;
    struct list readers;
    bool had_readers;
    bool ended;    /* no more will come */
    bool complete; /* no more readers will come */
};

/* Returns the rank's end, which the caller closes; or -1 and errno. */
int feed_open(struct feed *f);
void feed_complete(struct feed *f);
void feed_add(struct feed *f, struct span bytes); /* none for end of file */
