/* Decides how a host runs one line of --tasks: under bash if the host has it, and otherwise under
 * sh. */
#pragma once

#include "base/strv.h"

/* Replaces ARGV, which is `/bin/sh -c LINE`, with the command that runs LINE in ENV and DIRECTORY.
 * A line that only names a binary and its arguments runs with no shell. Blocks. If the line needs
 * no shell, returns where PATH has its program, which the caller frees. */
char *shell_line_resolve(struct strv *argv, const struct strv *env, const char *directory);

/* Whether LINE has no shell syntax, and starts with no builtin. */
bool shell_line_is_plain(struct span line);
/* Whether LINE's last command runs in the background, as in `a & b &` and `for ...; do a & done`.
 * If so, NOTING_JOBS gets a copy of LINE with added commands that record each background pid. */
bool shell_line_ends_in_background(struct span line, struct buf *noting_jobs);
