/* The launcher's stdin, read only as fast as the ranks take it, and never from the background. */
#pragma once

#include "base/loop.h"
#include "tree/message.h"

/* All zeros is one that has never been started. It lasts as long as the process. */
struct input {
    struct loop *loop;
    struct sender to;
    uint32_t world; /* 0 while stopped */
    struct buf hosts;
    uint64_t sent;
    struct buf window; /* the last of that, which some host has yet to take */
    uint64_t *taken;   /* by host; STDIN_UNWANTED for one that gets none */
    size_t nhosts;
    uint64_t least;  /* of those */
    size_t at_least; /* how many are no further */

    struct watch watch;
    struct timer again;
    bool ended, started_before, rewind;
    off_t start;

    bool busy;      /* a worker has the fields below */
    bool has_chunk; /* they hold a read that has yet to be passed on */
    struct buf chunk;
    int error;
    bool in_background;
};

/* After a restart, a file is read again from where it began. */
void input_start(struct input *in, struct loop *loop, struct sender to, uint32_t world,
                 struct span hosts);
void input_stop(struct input *in);
void input_take(struct input *in, const struct message *taken);
void input_resend(struct input *in); /* what a re-attached host may have missed */
void input_resume(struct input *in); /* call before each wait */
