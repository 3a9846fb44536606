/* --report: an account of the job as JSON. docs/diagnosis.md has the fields. */
#pragma once

#include "blame/blame.h"
#include "cli/settings.h"
#include "status/sick_hosts.h"

/* The JSON entries of an attempt's ranks. They are kept by world, since worlds end in any order. A
 * zeroed struct is empty. */
struct rank_reports {
    struct buf *worlds;
    size_t count;
    struct buf helpers;
    struct buf stacks; /* a JSON array if the attempt ran out of time; otherwise empty */
};

void rank_reports_add(struct rank_reports *r, const struct evidence *evidence,
                      const struct world_record *w);
void rank_reports_fini(struct rank_reports *r);

/* A zeroed struct is a report of no attempts. */
struct report {
    struct buf attempts;
    const struct sick_hosts *sick; /* borrowed; may be NULL */
    uint64_t started_ms;           /* since 1970 */
};

struct phase_time {
    const char *name;
    uint64_t us;
};

void report_fini(struct report *r);
void report_add_attempt(struct report *r, uint32_t restart, const struct blame *blame,
                        const struct phase_time *phases, size_t nphases,
                        const struct rank_reports *ranks, const struct strv *spares);
/* BLAME is NULL if no attempt was made. */
void report_format(const struct report *r, const struct apps *apps, const struct blame *blame,
                   const struct error *verdict, struct buf *out);

/* The functions below can block on the file system, so they must not run on a loop. */

/* If *PATH is a directory, replaces it with the name of a new file there. A path that ends in a
 * slash is taken as a directory, which is made if it is missing. */
void report_name(char **path);
/* Finds out, before the job runs, whether PATH can be written. */
bool report_check(const char *path, struct error *err);
/* If PATH is another name for this process's stdout or stderr, that descriptor; otherwise -1. */
int report_stream(const char *path);
/* A file is replaced whole. A link, a pipe or a device is written through. */
bool report_save(const char *path, struct span text, struct error *err);
