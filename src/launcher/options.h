/* What the user asked for, from the command line, the environment and Open MPI's parameter file.
 * One kind of table row drives parsing, the variables and --help: muster's own rows are in
 * own_options.c, and those that stand in for other launchers' in compat.c. */
#pragma once

#include "boot/standing.h"
#include "job/setup.h"
#include "job/world.h"

#define UNSET UINT32_MAX

/* A later one overrides an earlier. */
enum origin_level { FROM_FILE, FROM_FOREIGN_VARIABLE, FROM_VARIABLE, FROM_COMMAND_LINE };

struct origin {
    const struct option *option;
    enum origin_level level;
    char *source; /* the option or variable, as it was spelt */
    char *value;
};

struct options {
    struct apps apps;  /* while parsing, the last is the one that options apply to */
    struct strv env;   /* for every program */
    struct strv later; /* -x so far: for this program and those after it */
    char *inherit;

    char *hostfile, *default_hostfile, *rankfile, *rankmap;
    uint32_t default_slots, universe;
    struct mapping mapping;
    struct binding binding;

    char *agent, *agent_arguments, *launcher, *remote_path, *daemon_wrapper;
    uint32_t fanout;
    bool head_only, no_qrsh;
    struct port_range ports;
    char *net, *net_include, *net_exclude;

    char *join, *job_id;
    uint32_t nodes, node_rank, connect;
    struct credential_files files;

    uint32_t timeout_ms, grace_ms, launch_ms, host_ms, restarts;
    bool keep_going, ship;
    struct strv ship_files;
    char *tmpdir, *report;

    char *tag, *stdout_pattern, *stderr_pattern;
    bool timestamps, tee, merge_stderr, verbose, show_plan, show_exit_codes;
    uint32_t stdin_rank;

    char *keygen;
    bool help, version, dry_run, doctor, status, stacks, json;

    struct origin *origins;
    size_t norigins;
    enum origin_level level; /* of what is being applied */
    bool in_file;
};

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

/* ARGV is without the program's own name. */
bool options_parse(struct options *o, char *const *argv, const struct strv *env, struct error *err);
void options_fini(struct options *o);
void options_help(struct buf *out);
/* Whether a variable is one of muster's options or secrets, or something that it tells ranks. */
bool options_own_variable(const char *entry);
const struct origin *options_origin(const struct options *o, const char *name); /* or NULL */

/* For the tables' setters. */
struct app *options_app(struct options *o);
const struct option *option_find(const struct option *table, struct span name);
bool option_apply(struct options *o, const struct option *option, const char *source,
                  char *const *values, struct error *err);
bool options_parse_file(struct options *o, const char *path, struct error *err);
bool option_export(struct strv *env, const char *entry, struct error *err); /* NAME or NAME=VALUE */
bool option_number(const char *text, uint32_t least, uint32_t most, uint32_t *value,
                   struct error *err);

void option_text(char **field, const char *value);
/* Sends output to files in DIRECTORY whose names are the pattern NAME, then stdout or stderr. */
void options_write_output_under(struct options *o, const char *directory, const char *name);

/* Applies the launcher parameters of other launchers, from their file and from ENV. */
bool compat_read_parameters(struct options *o, const struct strv *env, struct error *err);
