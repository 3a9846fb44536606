/* The ranks' stdout and stderr, sent up in whole lines and only as fast as they are taken. */
#pragma once

#include "daemon/host.h"

enum { LINE_HOLD_MAX = 1 << 20 }; /* a longer line is sent in pieces */

struct streams {
    struct local_host *host;
    struct list reading, paused;
    bool lone; /* the job has one rank, so there is nothing to keep apart */
    uint64_t bytes;
};

/* Returns the descriptor that the rank writes to, which the caller closes; or -1 and errno. */
int streams_open(struct streams *all, enum message type, uint32_t world, uint32_t rank);
/* Output that a rank asked us to print for it. */
void streams_print(struct streams *all, uint32_t world, uint32_t rank, struct span text);
void streams_resume(struct streams *all); /* call before each wait */

bool streams_are_closed(const struct streams *all);
/* No writer is left that we will wait for: each stream ends as soon as it is empty. */
void streams_hurry(struct streams *all);
