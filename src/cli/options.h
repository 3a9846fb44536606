/* What the user asked for, from the command line, the environment and Open MPI's parameter file. */
#pragma once

#include "boot/standing.h"
#include "job/config.h"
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
    struct strv env;   /* for every program; of two with one name, the later counts */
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

/* ARGV is without the program's own name. */
bool options_parse(struct options *o, char *const *argv, const struct strv *env, struct error *err);
void options_fini(struct options *o);
void options_help(struct buf *out);
/* Whether a variable is one of muster's options or secrets, or something that it tells ranks. */
bool options_own_variable(const char *entry);
const struct origin *options_origin(const struct options *o, const char *name); /* or NULL */

/* For the tables' setters. */
struct app *options_app(struct options *o);
bool options_parse_file(struct options *o, const char *path, struct error *err);

/* Sends output to files in DIRECTORY whose names are the pattern NAME, then stdout or stderr. */
void options_write_output_under(struct options *o, const char *directory, const char *name);

/* Applies the launcher parameters of other launchers, from their file and from ENV. */
bool compat_read_parameters(struct options *o, const struct strv *env, struct error *err);
