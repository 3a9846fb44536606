/* --report: an account of the job as JSON. docs/diagnosis.md has the fields. */
#pragma once

#include "blame/blame.h"
#include "cli/settings.h"

/* The entries for an attempt's ranks, by world. Worlds end in any order. All zeros is none. */
struct rank_reports {
    struct buf *worlds;
    size_t count;
};

void rank_reports_add(struct rank_reports *r, const struct evidence *evidence,
                      const struct world_record *w);
void rank_reports_fini(struct rank_reports *r);

/* All zeros is a report of no attempts. */
struct report {
    struct buf attempts;
    uint64_t started_ms; /* since 1970 */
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
void report_format(const struct report *r, const struct options *o, const struct blame *blame,
                   const struct error *verdict, struct buf *out);

/* These block. The first finds out, before the job runs, whether PATH can be written. */
bool report_check(const char *path, struct error *err);
/* Our stdout or stderr, if PATH is another name for it; otherwise -1. */
int report_stream(const char *path);
/* A file is replaced whole. A link, a pipe or a device is written through. */
bool report_save(const char *path, struct span text, struct error *err);
