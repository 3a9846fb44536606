/* Writes on a thread of its own. Our stdout is shared with other processes, so it must stay
 * blocking, and a reader that pauses must not stop the loop. */
#pragma once

#include "base/loop.h"

/* With FD -1, each piece names a file, and a file is emptied before its first piece. A writer lasts
 * as long as the process. */
struct writer *writer_new(struct loop *loop, int fd, const char *name);

/* Text to write. The prefix is added to each line only during the write, so that a long prefix
 * takes no room in the queue. */
struct piece {
    struct span text;
    struct span prefix; /* for each line */
    bool mid_line;      /* TEXT continues a line, so its first line gets no prefix */
    struct span path;
    bool keeps_old; /* a file from an earlier run is renamed to PATH.tryN, and not emptied */
    bool is_last;   /* has no text, and says that nothing more will come for PATH */
};

void writer_add(struct writer *w, struct piece piece);
/* Hands the queued pieces to the thread. Call it before each turn of the loop, which wakes when the
 * thread has written them. */
void writer_flush(struct writer *w);

enum delivery { DELIVERY_DONE, DELIVERY_PENDING, DELIVERY_FAILED }; /* from best to worst */

/* Returns a mark for all that has been added so far. writer_delivery says whether all of that has
 * been written. The mark 0 stands for no output. */
uint64_t writer_mark(const struct writer *w);
enum delivery writer_delivery(const struct writer *w, uint64_t mark);

size_t writer_backlog(const struct writer *w);
bool writer_is_idle(const struct writer *w);
bool writer_is_busy(const struct writer *w);  /* a write is under way */
bool writer_is_stuck(const struct writer *w); /* one write has taken a long while */
/* Returns 0, or the errno of a failed write, and then fills in WHY. After a failure, all further
 * output is discarded. */
int writer_error(const struct writer *w, struct error *why);
void writer_abandon(struct writer *w); /* discards everything from now on */
