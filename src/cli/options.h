/* The launcher's command line. ARGV is without the program's own name, and O needs options_fini
 * even after a failure. Nothing here prints, or looks at any environment but ENV. */
#pragma once

#include "cli/settings.h"

/* From the files of defaults, then ENV, then ARGV. */
bool options_parse(struct options *o, char *const *argv, const struct strv *env, struct error *err);
/* The same under another NAME, which may imply a dialect, or that of the program's library. */
bool options_parse_as(struct options *o, const char *name, char *const *argv,
                      const struct strv *env, struct error *err);
/* The same from ARGV alone, as for one task of many. ENV only gives -x NAME its value. */
bool options_parse_line(struct options *o, char *const *argv, const struct strv *env,
                        struct error *err);
/* For another syntax to go on from: the files of defaults and MUSTER_* alone. */
bool options_read_own(struct options *o, const struct strv *env, struct error *err);
/* Fills in what follows from the options. Every parse ends with this. */
bool options_settle(struct options *o, struct error *err);
void options_help(const struct options *o, struct buf *out);
/* Whether a variable is one of muster's options or secrets, or something that it tells ranks. */
bool options_own_variable(const char *entry);
