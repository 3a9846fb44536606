/* Reads what a rank printed before it failed, its *last words*, as a person would. */
#pragma once

#include "base/buf.h"

enum {
    LAST_WORDS_MAX = 4096, /* bytes */
    LAST_LINES_MAX = 20,
};

/* Adds TEXT to TAIL, and keeps the last MOST bytes. */
void tail_add(struct buf *tail, struct span text, size_t most);
/* Adds up to MOST of the last lines of TEXT, each with a newline, as a terminal would leave them:
 * without blank ones, colours, or what a carriage return has had overwritten. */
void last_lines(struct span text, size_t most, struct buf *out);
/* Adds TEXT without what buries the cause of a failure: an MPI library's stock notice of an abort,
 * and the frames of a long Python traceback that are inside libraries, but for the innermost. */
void words_condense(struct span text, struct buf *out);

bool words_read_as_error(struct span text);
bool words_miss_a_peer(struct span text); /* they complain of a closed connection */
/* Whether they have the line that MPICH's family prints for the program's own MPI_Abort, and not
 * for an error in the library. Open MPI prints the same for both. */
bool words_tell_of_own_abort(struct span text);
/* The one line of TEXT that best says what went wrong. */
struct span words_gist(struct span text);
/* The innermost frame of a Python traceback that is in the user's own code; or empty. */
struct span words_own_frame(struct span text);
/* Whether the gists differ only in numbers, as those of ranks that fail alike do. */
bool words_say_the_same(struct span a, struct span b);
