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
    struct list held; /* pipes that are kept open only so that --attach --stdin can write to them */
    bool ended;       /* the input has reached its end */
    bool complete;    /* no more readers will come */
};

void stdin_feed_fini(struct stdin_feed *f);
/* Returns the rank's end, which the caller closes; or -1 and errno. */
int stdin_feed_open(struct stdin_feed *f, uint32_t rank);
void stdin_feed_complete(struct stdin_feed *f);
void stdin_feed_add(struct stdin_feed *f, const struct msg_input *input);

/* Returns a pipe at end of file, for a rank that gets no input; or -1 and errno. The pipe is the
 * rank's own, so that stdin_reopen can give that rank alone some input later. */
int stdin_open_empty(void);
/* Opens a further, non-blocking write end of the pipe that is the stdin of the process PID. Returns
 * -1 if its stdin is no pipe. */
int stdin_reopen(pid_t pid);
/* Keeps the stdin of RANK, whose process is PID, from ending when a user who types to it leaves. */
void stdin_feed_hold(struct stdin_feed *f, uint32_t rank, pid_t pid);
void stdin_feed_end(struct stdin_feed *f, uint32_t rank); /* that user has typed an end of file */
