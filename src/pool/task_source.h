/* The tasks that have yet to run: those of a file or of stdin, less what --resume finds done. Only
 * a little is held in memory at a time. */
#pragma once

#include "base/loop.h"
#include "pool/task_file.h"
#include "pool/task_numbers.h"
#include "pool/task_options.h"

/* Must last as long as the process, since a worker thread may still refer to it. */
struct task_source {
    const char *name;
    int fd;
    struct task_file file;
    struct successes successes;
    struct task_numbers numbers;
    bool is_counted; /* the source is a regular file, and has been checked to its end */
    uint64_t total;  /* how many tasks there are, if IS_COUNTED */
    uint64_t skipped;
    struct error failure; /* of a read; its status is 0 otherwise */

    bool reading;
    struct buf chunk; /* the worker thread owns this and ERROR while READING is set */
    int error;
};

/* Both calls block. Between them the owner fills in SUCCESSES. task_source_check checks every line
 * of a regular file, and keeps a private copy of what it checked. */
bool task_source_open(struct task_source *s, const struct options *o, struct error *err);
bool task_source_check(struct task_source *s, struct task_options_cache *options,
                       struct error *err);
/* After TASK_NONE the loop wakes when there is more. */
enum task_result task_source_next(struct task_source *s, struct loop *loop, struct task_line *line,
                                  struct error *err);
bool task_source_is_spent(const struct task_source *s); /* after TASK_NONE */
void task_source_forget_log(struct task_source *s);     /* so that every line runs */

/* For --dry-run. task_source_read blocks, and skips no task. task_source_has_succeeded must be
 * called once for each line, in order. */
enum task_result task_source_read(struct task_source *s, struct task_line *line, struct error *err);
bool task_source_has_succeeded(struct task_source *s, struct task_line line);
