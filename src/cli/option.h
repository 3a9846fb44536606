/* One kind of table row drives parsing, the variables and --help. muster's own rows are in
 * own_options.c, and those that stand in for other launchers' in compat.c. */
#pragma once

#include "cli/options.h"

enum { OPTION_NAME_MAX = 48 };

typedef bool option_setter(struct options *o, char *const *values, struct error *err);

enum option_kind {
    OPTION_CUSTOM,  /* SET does it */
    OPTION_FLAG,    /* a bool at FIELD */
    OPTION_TEXT,    /* a string there */
    OPTION_COUNT,   /* a uint32_t, from 1 to MOST */
    OPTION_NUMBER,  /* from 0 to MOST */
    OPTION_SECONDS, /* kept as milliseconds */
    OPTION_ALIAS,   /* as the own option that TEXT names, with VALUE if it takes none itself */
    OPTION_IGNORED,
    OPTION_WARNED,  /* ignored aloud; TEXT says why */
    OPTION_REFUSED, /* TEXT says why */
};

struct option {
    const char *names;     /* between spaces; each takes one dash or two */
    const char *arguments; /* a word for each; NULL for none */
    enum option_kind kind;
    const char *text; /* for muster's own, the help */
    size_t field;
    uint32_t most;
    option_setter *set;
    const char *value;
    const char *heading; /* in --help, before this row */
    bool no_variable;
};

#define AT(member) .field = offsetof(struct options, member)

/* Each ends with an empty row. PARAMETERS are named as variables are, less any MCA prefix. */
extern const struct option own_options[], foreign_options[], foreign_parameters[];

const struct option *option_find(const struct option *table, struct span name);
bool option_apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err);
bool option_export(struct strv *env, const char *entry, struct error *err); /* NAME or NAME=VALUE */
bool option_number(const char *text, uint32_t least, uint32_t most, uint32_t *value,
                   struct error *err);
bool option_reject(struct span name, struct error *err); /* as unknown, naming the nearest */
