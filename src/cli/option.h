/* One kind of table row drives parsing, the variables and --help. This applies a row. */
#pragma once

#include "cli/settings.h"

enum { OPTION_NAME_MAX = 48 };

/* As a row's arguments: the next word if it is ranks or a number; and a value only after an '='. */
#define OPTIONAL_NUMBER "[N]"
#define OPTIONAL_VALUE "[=VALUE]"

typedef bool option_setter(struct options *o, char *const *values, struct error *err);

enum option_kind {
    OPTION_CUSTOM,   /* SET does it */
    OPTION_FLAG,     /* a bool at FIELD */
    OPTION_TEXT,     /* a string there */
    OPTION_ANY_TEXT, /* the same, but an empty one stands for none */
    OPTION_COUNT,    /* a uint32_t, from 1 to MOST */
    OPTION_NUMBER,   /* from 0 to MOST */
    OPTION_SECONDS,  /* kept as milliseconds */
    OPTION_ALIAS,    /* as the option that TEXT names, with VALUE if that is given */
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
    const char *bare; /* what an alias stands for when its optional number is left out */
    const char *value;
    const char *unset;   /* NULL, or the values that stand for no setting, between spaces */
    const char *heading; /* in --help, before this row */
    bool no_variable;
    bool can_turn_off; /* a switch whose SET also takes "0" */
};

#define AT(member) .field = offsetof(struct options, member)

/* The options of one command. A table ends with an empty row, and a list of tables with NULL. */
struct syntax {
    const char *command;
    const char *usage, *epilogue;        /* around the rows in --help */
    const struct option *const *tables;  /* --help and the variables cover the first */
    const struct option *const *targets; /* where an alias finds its option */
    const char *variable_prefix;
    enum { NO_PROGRAM, ONE_PROGRAM, SEVERAL_PROGRAMS } programs;
    bool like_argparse; /* '_' is '-', and the start of a name will do */
};

struct span option_undashed(struct span name);
const struct option *option_find(const struct option *table, struct span name);
/* As a variable or a file of defaults may spell it: in any letter case, and with '_' for '-'. */
const struct option *option_find_loosely(const struct option *table, struct span name);
const struct option *option_find_any(const struct option *const *tables, struct span name);

/* SOURCE is how the user spelt it. VALUES ends with NULL, and is empty for a bare switch. */
bool option_apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err);
/* For a setter that stands for other options: sets the one called NAME. VALUE may be NULL. */
bool option_set(struct options *o, const char *name, const char *value, struct error *err);

/* Adds NAME=VALUE to ENV, or NAME with the value that it has in the user's environment. A NAME that
 * ends in '*' stands for all that start so. */
bool option_export(struct options *o, struct strv *env, const char *entry, struct error *err);
bool option_number(const char *text, uint32_t least, uint32_t most, uint32_t *value,
                   struct error *err);
/* Seconds, or a time such as 10m, 2h, 1:30 or 12:00:00. */
bool option_duration(const char *text, uint32_t *ms, struct error *err);
bool option_truth(const char *text, bool *value, struct error *err);
