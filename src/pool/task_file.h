/* Cuts a file of tasks into lines, as its bytes come. It makes no system call. */
#pragma once

#include "base/error.h"

enum { TASK_LINE_MAX = 128 * 1024 - 1 }; /* what Linux allows one argument */

/* A zeroed struct is at the start of the file. The owner appends to BYTES, and sets ENDED after the
 * last byte. */
struct task_file {
    struct buf bytes;
    bool ended;

    uint32_t lines;
    size_t taken, searched; /* bytes: of the last line returned; known to hold no line end */
    uint64_t skipped;       /* bytes dropped so far from a line that is too long */
    bool after_cr;
};

struct task_line {
    uint32_t number;
    struct span text; /* trimmed; it lasts until the next call, or until bytes are added */
};

enum task_result { TASK_NONE, TASK_FOUND, TASK_BAD };

/* Skips comments and blank lines. TASK_NONE asks for more bytes, unless there are no more. */
enum task_result task_file_next(struct task_file *f, struct task_line *line, struct error *err);

/* Takes one word off REST, with its quotes, where strv_add_words would end it. */
struct span task_line_word(struct span *rest);
