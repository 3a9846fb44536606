/* --dry-run with --resume: lists the tasks that would run, and those that would be skipped. */
#pragma once

#include "cli/settings.h"

/* Writes lines of text, or with --json the member "tasks" of an object. ARGV is the whole command
 * line. Contacts no host and writes no file. This blocks. */
bool resume_preview(const struct options *o, char *const *argv, const struct strv *env,
                    struct buf *out, struct error *err);
