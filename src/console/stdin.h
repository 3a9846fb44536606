/* Forwards the launcher's stdin to the ranks. Stdin is read only as fast as the ranks take it, and
 * never while muster is in the terminal's background. */
#pragma once

#include "base/loop.h"
#include "tree/message.h"

/* Zero this before the first input_start. It must last as long as the process, since a worker
 * thread may still be blocked in a read. */
struct input {
    struct loop *loop;
    struct sender to;
    uint32_t world; /* 0 while stopped */
    struct buf hosts;
    uint64_t sent;
    struct buf window; /* the end of what was sent, which some host has yet to take */
    uint64_t *taken;   /* bytes taken by each host, or STDIN_UNWANTED if it wants none */
    size_t nhosts;
    uint64_t least;  /* the smallest entry of TAKEN */
    size_t at_least; /* how many entries of TAKEN equal LEAST */

    struct watch watch;
    struct timer again;
    bool ended, started_before, rewind;
    off_t start;

    bool busy;      /* a worker thread is reading, and owns CHUNK, ERROR and IN_BACKGROUND */
    bool has_chunk; /* those three fields hold a read that has yet to be sent on */
    struct buf chunk;
    int error;
    bool in_background;
};

/* Starts forwarding to the ranks of WORLD on HOSTS. If stdin is a file, each later attempt reads it
 * again from where the first attempt began. */
void input_start(struct input *in, struct loop *loop, struct sender to, uint32_t world,
                 struct span hosts);
void input_stop(struct input *in);
/* Handles a host's report of how many bytes its ranks have taken. */
void input_take(struct input *in, const struct message *taken);
void input_resend(struct input *in); /* sends again what a re-attached host may have missed */
void input_resume(struct input *in); /* call before the event loop waits */
