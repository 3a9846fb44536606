/* Writes on a thread of its own. Our stdout is shared with other processes, so it must stay
 * blocking, and a reader that pauses must not stop the loop. */
#pragma once

#include "base/loop.h"

/* With FD -1, what is queued is a run of path and bytes pairs, as buf_bytes writes them; each file
 * is emptied before its first write. A sink lasts as long as the process. */
struct sink *sink_new(struct loop *loop, int fd, const char *name);

/* The caller adds to this buffer. Nothing moves until sink_flush. */
struct buf *sink_queue(struct sink *s);
void sink_flush(struct sink *s); /* call before each wait; the loop wakes when there is progress */

size_t sink_backlog(const struct sink *s);
bool sink_is_idle(const struct sink *s);
bool sink_is_stuck(const struct sink *s); /* one write has taken a long while */
/* 0, or the errno of a failed write, with the whole story. All is discarded from then on. */
int sink_error(const struct sink *s, struct error *why);
void sink_abandon(struct sink *s); /* discards everything from now on */
