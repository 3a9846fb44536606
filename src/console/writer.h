/* Writes on a thread of its own. Our stdout is shared with other processes, so it must stay
 * blocking, and a reader that pauses must not stop the loop. */
#pragma once

#include "base/loop.h"

/* With FD -1, each piece names its file, which is emptied before its first write. A writer lasts as
 * long as the process. */
struct writer *writer_new(struct loop *loop, int fd, const char *name);

/* The prefix is repeated only as it is written, so a long one costs no memory. */
struct piece {
    struct span text;
    struct span prefix; /* for each line */
    bool mid_line;      /* so the first line has had its prefix */
    struct span path;
    bool keeps_old; /* a file from an earlier run is renamed to PATH.tryN, and not emptied */
    bool is_last;   /* for that file, which need not be remembered; it has no text */
};

void writer_add(struct writer *w, struct piece piece);
/* Call before each wait. The loop wakes when there is progress. */
void writer_flush(struct writer *w);

enum delivery { DELIVERY_DONE, DELIVERY_PENDING, DELIVERY_FAILED }; /* from best to worst */

/* A mark stands for all that has been added so far, and 0 for nothing. */
uint64_t writer_mark(const struct writer *w);
enum delivery writer_delivery(const struct writer *w, uint64_t mark);

size_t writer_backlog(const struct writer *w);
bool writer_is_idle(const struct writer *w);
bool writer_is_stuck(const struct writer *w); /* one write has taken a long while */
/* 0, or the errno of a failed write, with the whole story. All is discarded from then on. */
int writer_error(const struct writer *w, struct error *why);
void writer_abandon(struct writer *w); /* discards everything from now on */
