/* A stack as text, which is how it travels to the launcher. Each line is a frame, the innermost
 * first: a letter for its kind, its function's name, and after a tab its file and line if they are
 * known. No line holds an address or a pid, so ranks that are at the same place have the same text.
 */
#pragma once

#include "base/buf.h"

enum frame_kind {
    /* Native code */
    FRAME_OWN = 'n', /* the program, or a library that is not in a "lib" directory */
    FRAME_LIBRARY = 'l',
    FRAME_MPI = 'm',
    FRAME_OPENMP = 'o',
    FRAME_SYSTEM = 's',      /* the C and C++ libraries */
    FRAME_INTERPRETER = 'i', /* CPython itself */
    /* Python code */
    FRAME_PYTHON_OWN = 'p',
    FRAME_PYTHON_LIBRARY = 'y', /* the standard library, or an installed package */
    /* Lines that are no function of the process */
    FRAME_KERNEL = 'k', /* the kernel function that the thread sleeps in: its wchan */
    FRAME_NOTE = '!',   /* a sentence that says why frames are missing */
    FRAME_THREAD = 't', /* starts the frames of another thread or child, and says which */
};

struct frame {
    char kind; /* enum frame_kind */
    struct span name, source;
};

/* Makes the texts printable, and cuts them to a length that a terminal can show. */
void frame_add(struct buf *stack, enum frame_kind kind, struct span name, struct span source);
struct frame frame_next(struct span *stack);          /* removes the first line; any text is safe */
bool frame_is(struct frame frame, const char *kinds); /* KINDS is a string of enum frame_kind */
/* Removes and returns the frames up to the next FRAME_THREAD. */
struct span frames_of_thread(struct span *stack);
