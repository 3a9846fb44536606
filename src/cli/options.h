/* Parses the launcher's command line. ARGV does not include muster's own name, and O needs
 * options_fini even after a failure. Nothing here prints, or reads any environment but ENV. */
#pragma once

#include "cli/settings.h"

/* Reads the defaults files, then ENV, then ARGV. A later source overrides an earlier one. */
bool options_parse(struct options *o, char *const *argv, const struct strv *env, struct error *err);
/* Like options_parse, when muster was run under NAME, such as mpirun. The name may imply a dialect,
 * directly or through the program's MPI library. */
bool options_parse_as(struct options *o, const char *name, char *const *argv,
                      const struct strv *env, struct error *err);
/* Like options_parse, but from ARGV alone, as for a task. ENV only gives -x NAME its value. */
bool options_parse_line(struct options *o, char *const *argv, const struct strv *env,
                        struct error *err);
/* Reads only the defaults files and MUSTER_*, for a command that has a syntax of its own. */
bool options_read_own(struct options *o, const struct strv *env, struct error *err);
/* Fills in the settings that the parsed options imply. Every parse ends with this call. */
bool options_settle(struct options *o, struct error *err);
void options_help(const struct options *o, struct buf *out);
/* Whether ENTRY is a variable that sets one of muster's options, holds its secret, or is one that
 * muster sets for ranks. */
bool options_own_variable(const char *entry);
