/* Matches relative paths against the patterns of --fetch, and the rules of .musterignore. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

/* Whether one of the PATTERNS matches PATH or a directory above it. Patterns are the shell's, and a
 * part that is "**" stands for any number of directories. */
bool patterns_cover(const struct strv *patterns, struct span path);

/* Rules as in .gitignore. A zeroed struct has none. */
struct ignore_rules {
    struct ignore_rule *v;
    size_t count;
};

/* Adds the rules in TEXT, which is the file NAME in the directory whose path takes the first BASE
 * bytes of the paths to be judged. */
bool ignore_parse(struct ignore_rules *rules, struct span text, size_t base, const char *name,
                  struct error *err);
void ignore_truncate(struct ignore_rules *rules, size_t count); /* to 0, it frees all */
bool ignore_matches(const struct ignore_rules *rules, struct span path, bool is_directory);
