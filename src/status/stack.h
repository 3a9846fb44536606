/* Reads a stack as a person would: which call it waits in, where in the user's code that is, and
 * which frames are worth showing. The text is as in stack/frames.h. Any text is safe, but these
 * functions pass its bytes on as they are. Except for stack_describe, they read only the first
 * thread. */
#pragma once

#include "stack/frames.h"

/* Adds the name of the MPI call or PyTorch collective that the thread is in. False if there is
 * none. */
bool stack_call(struct span stack, struct buf *out);
/* "MPI_Recv at app.c:37", "MPI_Recv from solve" or "__getitem__ at data.py:88". */
void stack_place(struct span stack, struct buf *out);
/* The same, to follow a verb: "in MPI_Recv at app.c:37", "at data.py:88" or "in read from load". */
void stack_whereabouts(struct span stack, struct buf *out);
/* The function that a profile charges the time to, unless it is a call: "solve (app.c)". */
void stack_function(struct span stack, struct buf *out);
/* The first frame of one of these KINDS. Its kind is 0 if there is none. */
struct frame stack_find(struct span stack, const char *kinds);

/* Indented lines for the user, without the insides of MPI, of the interpreter and of Python
 * packages. */
void stack_describe(struct span stack, struct buf *out);
void stack_names(struct span stack, struct buf *out); /* every frame's function, a line each */
