/* The launcher's stdin, on its way into the ranks of one world on this host. */
#pragma once

#include "base/loop.h"
#include "tree/message.h"

/* The owner sets LOOP, TO and WORLD, and leaves the rest zero. */
struct stdin_feed {
    struct loop *loop;
    struct sender to;
    uint32_t world;

    struct buf pending;
    uint64_t taken,
        reported; /* bytes that every reader has taken; and as last told to the launcher */
    struct list readers;
    bool ended;    /* the input has reached its end */
    bool complete; /* no more readers will come */
};

void stdin_feed_fini(struct stdin_feed *f);
/* Returns the rank's end, which the caller closes; or -1 and errno. */
int stdin_feed_open(struct stdin_feed *f);
void stdin_feed_complete(struct stdin_feed *f);
void stdin_feed_add(struct stdin_feed *f, const struct msg_input *input);
