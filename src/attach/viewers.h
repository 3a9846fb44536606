/* The launcher's side of --attach: keeps the job's recent output, and sends output to each viewer.
 * The job never waits for a viewer. One that falls far behind misses output, and is told so. */
#pragma once

#include "base/list.h"
#include "console/output.h"

/* The owner sets LOOP, and leaves the rest zero. */
struct viewers {
    struct loop *loop;
    struct list all;
    struct buf recent; /* the latest pieces of output */
    bool ended;
    uint8_t status; /* the job's, once it has ended */
};

/* Takes FD, the socket of a visit. Without SHOWS_RANKS, it gets only muster's own new messages. */
void viewers_add_take(struct viewers *v, int fd, bool shows_ranks);
void viewers_tap(void *viewers, const struct tapped *piece); /* for struct output */
void viewers_flush(struct viewers *v);                       /* call before each wait */
/* Sends the job's status. Each viewer then leaves V->all. */
void viewers_end(struct viewers *v, uint8_t status);
void viewers_fini(struct viewers *v);
