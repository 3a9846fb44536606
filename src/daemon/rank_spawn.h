/* Turns a world's ranks into processes, a batch at a time. Nothing here waits for an exec on the
 * loop, so a file system that hangs stops only the ranks. */
#pragma once

#include "daemon/starter.h"

/* Starts the next ranks of S's present program in the free batch B. Once each has called exec or
 * died, the loop calls DONE with B, and DONE must call batch_release. After a failure, S->spawning
 * tells whether a call of DONE is still to come. */
bool batch_spawn(struct batch *b, struct starter *s, callback *done, struct error *err);
void batch_release(struct batch *b);
void batch_fini(struct batch *b);
