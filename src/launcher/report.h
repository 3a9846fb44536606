/* --report: an account of the job as JSON. docs/long-jobs.md has the fields. */
#pragma once

#include "launcher/run.h"

/* All zeros is a report of no attempts. */
struct report {
    struct buf attempts;
    uint64_t started_ms; /* since 1970 */
};

void report_add_attempt(struct report *r, const struct run *run);
/* Does nothing without --report. OUTCOME is NULL if no attempt was made. */
bool report_write(const struct report *r, const struct options *o, const struct outcome *outcome,
                  const struct error *verdict, struct error *err);
/* Finds out before the job, rather than after it, that the file cannot be made. */
bool report_check(const struct options *o, struct error *err);
