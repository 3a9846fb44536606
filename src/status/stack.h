/* A rank's backtrace, as text: a line for each frame, the innermost first. A line has the name of
 * the function, and after a tab the file and line if they are known. */
#pragma once

#include "base/buf.h"

/* It blocks. Adds nothing if neither eu-stack nor gdb can look at that process. The process runs
 * on afterwards, however they end, unless it was stopped before. */
void stack_take(uint32_t pid, struct buf *out);
/* From what either prints. Addresses and arguments go: they would make every rank's differ. */
void stack_parse(struct span printed, struct buf *out);

/* The frames from the MPI call, if there is one, up to main, as indented lines for the user. */
void stack_describe(struct span stack, struct buf *out);
void stack_place(struct span stack, struct buf *out); /* "MPI_Recv at app.c:37" */
void stack_names(struct span stack, struct buf *out); /* every frame's function, a line each */
