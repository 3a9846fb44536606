/* --task-log, a JSON line for each finished task, and --resume, which reads it back.
 * docs/pools.md has the fields. It makes no system call. */
#pragma once

#include "placement/hosts.h"

enum { TASK_LOG_VERSION = 1 };

/* A task is known by its line's text, so that it stays itself when lines above it come and go. */
uint64_t task_id(struct span line);

struct task_record {
    uint32_t line;
    uint64_t id;
    const char *options, *command;
    const struct hosts *hosts;
    const struct error *verdict;
    uint32_t restarts;
    uint64_t started_ms, ended_ms; /* since 1970 */
    uint64_t cpu_us, peak_bytes;
    uint32_t number;     /* see pool/task_numbers.h */
    struct span earlier; /* empty, or a JSON array of texts that lacks its closing bracket */
};

void task_record_format(const struct task_record *r, struct buf *out);

/* The results in a log. Each success lets --resume skip one line, unless a later failure of that
 * task outweighs it. A zeroed struct holds none. */
struct successes {
    struct success {
        uint64_t id;
        uint32_t line, number;
        uint32_t order; /* of the record in the log */
        unsigned failed : 1;
        unsigned spent : 1;
        unsigned
            in_file : 2; /* in an id's first entry: the lines of the file with that id, up to 2 */
        unsigned searched : 28; /* in an id's first entry: how many entries are known to be spent */
    } * v;
    size_t count;
};

/* Takes one line of a log, and ignores a line that was only partly written. False if the line is
 * not from a task log. */
bool successes_add(struct successes *s, struct span line, struct error *err);
void successes_sort(struct successes *s); /* after the last successes_add */
void successes_fini(struct successes *s);

/* Call for each line of a file, before any task runs. This also calls successes_match. */
void successes_note_line(struct successes *s, uint64_t id, uint32_t line);
/* Call after the last successes_note_line. Of a text that stands on one line only, the newest
 * record decides, wherever the line stood then. */
void successes_settle(struct successes *s);
bool successes_has_failed(const struct successes *s, uint64_t id, uint32_t line); /* on that line */
/* Whether task ID succeeded on that very line. Asking again gives the same answer. */
bool successes_match(struct successes *s, uint64_t id, uint32_t line);
/* Uses up a success that task ID had on another line, no later than LAST_LINE. Every line up to
 * LAST_LINE must have been through successes_match first. */
bool successes_match_moved(struct successes *s, uint64_t id, uint32_t last_line);
