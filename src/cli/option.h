/* Defines a row of the option tables, and applies a row to the settings. The same rows drive the
 * command line, the environment variables and --help. */
#pragma once

#include "cli/settings.h"

enum { OPTION_NAME_MAX = 48 };

/* Special values for a row's ARGUMENTS. OPTIONAL_NUMBER takes the next word only if that is a
 * number, a list of ranks or "all". OPTIONAL_VALUE takes a value only after an '='. */
#define OPTIONAL_NUMBER "[N]"
#define OPTIONAL_VALUE "[=VALUE]"

typedef bool option_setter(struct options *o, char *const *values, struct error *err);

enum option_kind {
    OPTION_CUSTOM,   /* calls SET */
    OPTION_FLAG,     /* sets the bool at FIELD */
    OPTION_TEXT,     /* sets the string at FIELD, which must not be empty */
    OPTION_ANY_TEXT, /* sets the string at FIELD; an empty value sets NULL */
    OPTION_COUNT,    /* sets the uint32_t at FIELD, from 1 to MOST */
    OPTION_NUMBER,   /* sets the uint32_t at FIELD, from 0 to MOST */
    OPTION_SECONDS,  /* sets the uint32_t at FIELD to a duration in milliseconds */
    OPTION_ALIAS,    /* applies the option that TEXT names, with VALUE if the row has one */
    OPTION_IGNORED,
    OPTION_WARNED,  /* is ignored with a warning; TEXT says why */
    OPTION_REFUSED, /* is an error; TEXT says why */
};

/* The tables have hundreds of rows, so a row is kept narrow: members that no row uses together
 * share their space. */
struct option {
    const char *names;     /* separated by spaces; the user may type one dash or two */
    const char *arguments; /* one word for each argument, such as "NAME VALUE"; NULL for none */
    enum option_kind kind;
    const char *text; /* the line in --help, or as KIND says */
    bool no_variable;
    bool can_turn_off; /* for a switch: SET is also called for a false value, such as "0" */
    uint16_t field;
    uint32_t most;
    union {
        option_setter *set; /* for OPTION_CUSTOM */
        const char *value;  /* for OPTION_ALIAS */
    };
    union {
        const char *heading; /* for a row of --help: printed before the row */
        const char *bare; /* for an alias with an OPTIONAL_NUMBER: its target without the number */
    };
    const char *unset; /* NULL, or the values that mean "not set", separated by spaces */
};

#define AT(member) .field = offsetof(struct options, member)

/* The options of one command. A table ends with an empty row, and a list of tables with NULL. */
struct syntax {
    const char *command;
    const char *usage, *epilogue;        /* printed before and after the options in --help */
    const struct option *const *tables;  /* only the first table has --help and variables */
    const struct option *const *targets; /* the tables in which an alias's target is looked up */
    const char *variable_prefix;
    enum { NO_PROGRAM, ONE_PROGRAM, SEVERAL_PROGRAMS } programs;
    bool like_argparse; /* as in Python: '_' matches '-', and a unique prefix names an option */
};

struct span option_undashed(struct span name);
const struct option *option_find(const struct option *table, struct span name);
/* Like option_find, but NAME may be in any letter case and have '_' for '-', as in a variable or a
 * defaults file. */
const struct option *option_find_loosely(const struct option *table, struct span name);
const struct option *option_find_any(const struct option *const *tables, struct span name);

/* Applies OPTION and records its origin. SOURCE is the name as the user spelt it. VALUES ends with
 * NULL, and is empty for a bare switch. */
bool option_apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err);
/* Applies the option called NAME, without recording an origin. For setters that stand for other
 * options. VALUE may be NULL. */
bool option_set(struct options *o, const char *name, const char *value, struct error *err);

/* Adds ENTRY to ENV. ENTRY is NAME=VALUE, or a NAME whose value comes from the user's environment.
 * A NAME that ends in '*' stands for every variable with that prefix. */
bool option_export(struct options *o, struct strv *env, const char *entry, struct error *err);
bool option_number(const char *text, uint32_t least, uint32_t most, uint32_t *value,
                   struct error *err);
/* Parses a number of seconds, or a time such as 10m, 2h, 1:30 or 12:00:00. */
bool option_duration(const char *text, uint32_t *ms, struct error *err);
bool option_truth(const char *text, bool *value, struct error *err);
