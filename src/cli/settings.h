/* What the user asked for, and where each setting came from. */
#pragma once

#include "base/table.h"
#include "boot/standing/credentials.h"
#include "placement/config.h"
#include "placement/world.h"

#define UNSET UINT32_MAX

/* Where a setting came from. A later level overrides an earlier one. */
enum origin_level {
    FROM_SITE_FILE,
    FROM_FOREIGN_FILE,
    FROM_USER_FILE,
    FROM_FOREIGN_VARIABLE,
    FROM_VARIABLE,
    FROM_COMMAND_LINE
};

/* mpiexec counts as mpirun. */
enum launcher_name { CALLED_MUSTER, CALLED_MPIRUN, CALLED_HYDRA, CALLED_MPIRUN_RSH };

struct origin {
    const struct option *option;
    struct span name; /* the option's first name */
    enum origin_level level;
    char *source; /* the option or variable, as it was spelt */
    char *value;
    size_t app; /* the index of the program that the setting came before */
    char *file; /* NULL, or the file that the setting stood in */
};

/* Intel MPI's settings, as they were written. Each may be NULL. */
struct intel_pin {
    char *enabled, *domain, *list, *order, *cell;
    enum origin_level level;
};

/* torchrun's settings, as they were written. Each text may be NULL. */
struct torchrun {
    bool called; /* muster was called as torchrun */
    char *nodes, *per_node, *role, *signals;
    char *backend, *endpoint, *id, *conf, *master_address;
    uint32_t master_port, node_rank;
    bool standalone, module, no_python, run_path, virtual_rank;
    char *log_dir, *redirects, *tee, *shown_ranks, *tag;
    char *run_dir; /* once it has been made: where this run's log files go */
};

struct options {
    struct apps apps;  /* while parsing, the last is the one that options apply to */
    struct strv env;   /* for every program; of two with one name, the later counts */
    struct strv later; /* -x so far: for this program and those after it */
    char *inherit;

    char *hostfile, *default_hostfile, *rankfile, *rankmap;
    uint32_t default_slots, universe;
    bool default_slots_for_lists; /* also for names that a list has, or a file repeats, with no
                                     count */
    struct mapping mapping;
    struct binding binding;
    struct intel_pin pin;
    enum dialect family; /* with no dialect: the launcher that the line is plainly written for */
    char *topology;      /* for --dry-run: a saved host */

    char *agent, *agent_arguments, *launcher, *remote_path, *daemon_wrapper;
    uint32_t fanout, pretend_hosts;
    bool head_only, no_qrsh, forward_x;
    struct port_range ports;
    char *net, *net_include, *net_exclude;

    char *join, *job_id;
    bool elastic; /* --nodes is a range */
    uint32_t least_nodes, nodes, node_rank, connect;
    uint32_t last_call_ms;       /* how long more hosts may join once the least number have */
    bool ignores_node_variables; /* such as SLURM_NODEID */
    bool this_host_only;         /* even in a batch job */
    struct credential_files files;
    struct torchrun torchrun;

    uint32_t timeout_ms, grace_ms, launch_ms, host_ms, restarts;
    uint32_t spares, idle_ms, startup_ms, warn_ms;
    struct progress_rule progress;
    int warn_signal;
    bool is_final_status[256];
    char *check, *check_pairs;
    bool survive, keep_going, ship;
    bool ship_env;
    struct strv ship_files, fetch;
    char *ship_dir, *ship_cache;
    uint64_t ship_cache_bytes; /* 0 for the default */
    char *tmpdir, *report, *pid_file, *termination_log;

    bool pool, resume;
    char *tasks, *task_log;
    uint32_t max_failures; /* 0 for no limit */

    enum pty_mode pty;
    char *tag, *stdout_pattern, *stderr_pattern;
    bool local_output, timestamps, tee, merge_stderr, verbose, show_plan, show_exit_codes;
    bool fold, summary;
    uint32_t stdin_rank;

    char *show_ranks; /* NULL for all, or a list such as 0,4-7 */
    char *job, *exec; /* of a job that is running: its pid or batch id; and a rank, or "hosts" */
    bool detach, attach, cancel;
    char *keygen;
    uint32_t profile_ms;
    bool help, version, dry_run, doctor, status, ready, stacks, json;

    uint64_t least_limits[LIMIT_COUNT]; /* for the ranks, where the launcher's own are lower */
    uint32_t debug_rank;
    struct strv debugger; /* empty unless --debug-rank is given */
    bool on_terminal;     /* for --debug-rank: muster-rank gives the rank its terminal */

    /* musterd's own. */
    char *listen, *build, *parent;
    struct strv allow;
    bool remove_self;

    struct origin *origins;
    size_t norigins;
    struct strv warnings; /* for the caller to show; parsing prints nothing */

    /* The parser's state. */
    const struct syntax *syntax;
    const struct strv *environment;
    struct table variables;  /* an index of the environment, made on first use */
    char **sorted_variables; /* the environment's entries in order, likewise */
    enum launcher_name called_as;
    bool has_colon;          /* between programs */
    enum origin_level level; /* of the setting that is being applied */
    enum origin_level hosts_level;
    size_t hosts_length; /* of the last program's list */
    const char *file;    /* NULL, or the file that is being read */
    unsigned file_depth;
    struct strv
        continued; /* in a file of programs: the words of lines that ended with a backslash */
};

/* Sets the defaults. SYNTAX and ENV are borrowed while options are parsed. */
void options_init(struct options *o, const struct syntax *syntax, const struct strv *env);
void options_fini(struct options *o);

/* The last setting of the option whose first name is NAME, or NULL. */
const struct origin *options_origin(const struct options *o, const char *name);

struct app *options_app(struct options *o); /* the program that options now apply to */
void options_next_app(struct options *o);
const char *options_getenv(struct options *o, const char *name); /* or NULL */
void options_warn(struct options *o, const char *format, ...) PRINTF(2);
/* For a failure that may come from a ':' which was meant for the program. Returns false. */
bool options_hint_at_colon(const struct options *o, struct error *err);
/* Sends output to files in DIRECTORY whose names are the pattern NAME, then stdout or stderr. */
void options_write_output_under(struct options *o, const char *directory, const char *name);
