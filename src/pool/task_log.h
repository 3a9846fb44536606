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
    uint32_t number; /* see pool/task_numbers.h */
};

void task_record_format(const struct task_record *r, struct buf *out);

/* The successes in a log. Each excuses one line. All zeros is none. */
struct successes {
    struct success {
        uint64_t id;
        uint32_t line, number;
        unsigned spent : 1;
        unsigned is_in_file : 1; /* in the first of an id: some line has that text */
        unsigned searched : 30;  /* in the first of an id: how many have been found spent */
    } * v;
    size_t count;
};

/* Takes one line of a log, and ignores one that was torn. False if it is no log's. */
bool successes_add(struct successes *s, struct span line, struct error *err);
void successes_sort(struct successes *s); /* after the last */
void successes_fini(struct successes *s);

/* For each line of a file, before any runs. It matches the line too. */
void successes_note_line(struct successes *s, uint64_t id, uint32_t line);
/* Whether that task succeeded on that very line. It may be asked again. */
bool successes_match(struct successes *s, uint64_t id, uint32_t line);
/* Spends a success of that task on another line, up to LAST_LINE. All lines as far as that must
 * have been matched first. */
bool successes_match_moved(struct successes *s, uint64_t id, uint32_t last_line);
