/* The settings that the launcher sends to daemons: the tree's, which come first and hold for as
 * long as the daemon lives, and each job's. */
#pragma once

#include "base/limits.h"
#include "placement/binding.h"
#include "placement/world.h"

#define ALL_RANKS (NO_RANK - 1)

enum agent_kind {
    AGENT_SHELL, /* AGENT HOST WORD..., once for each host */
    AGENT_SLURM, /* srun, once for all hosts */
    AGENT_PBS,   /* as AGENT_SHELL, but with no stdin, and only the exit status comes back */
    AGENT_LOCAL, /* no agent: every "host" is this one */
};

struct port_range {
    uint16_t first, last; /* 0 and 0 for any */
};

/* Where a host calls a parent that expects it. */
struct attach_contact {
    uint16_t port; /* 0 if there is none */
    struct addresses addresses;
    uint8_t key[32];
};

void attach_contact_fini(struct attach_contact *c);
void attach_contact_encode(const struct attach_contact *c, struct buf *out);
void attach_contact_decode(struct attach_contact *c, struct reader *r);

struct tree_config {
    enum agent_kind agent_kind;
    struct strv agent;
    char *agent_search_path, *agent_directory; /* the launcher's PATH, or NULL; and its directory */
    struct strv daemon_wrapper;                /* a debugger to run daemons under */
    char *own_path;                            /* the launcher's file; NULL if unknown */
    bool own_path_is_safe;                     /* no other user could have put a file there */
    char *remote_path, *key_path;
    char *job_name; /* what --job finds the job by: see status/sockets.h; may be NULL */
    uint32_t fanout;
    struct port_range ports;
    char *net_include, *net_exclude; /* NULL, or networks and interfaces for muster's own links */
    uint32_t launch_ms, host_ms;     /* 0 is never */
    struct attach_contact reattach; /* where a daemon that has lost its parent calls the launcher */
    struct strv shared_env;         /* see job_config's SHARES_ENV */

    bool count_cores;  /* hosts report their cores, since placement depends on them */
    bool count_places; /* hosts also report sockets, caches and NUMA nodes, which is slow */
    bool hwthreads;    /* a hardware thread counts as a core */
    bool list_interfaces;
    /* Rank 0 is sure to run on host 0, and there are no helpers. So the other hosts need not look
     * for free side ports. */
    bool only_first_host_serves;
    bool joined;      /* the hosts come by themselves, and nobody logs in */
    bool resilient;   /* the tree goes on when a host is lost */
    bool may_restart; /* a host that joined should join again if it loses the launcher */
    bool verbose;
    bool pooled; /* GPUs are counted, and a host that joined has no command line of its own */
};

void tree_config_fini(struct tree_config *c);
void tree_config_encode(const struct tree_config *c, struct buf *out);
bool tree_config_decode(struct tree_config *c, struct reader *r);

/* When a rank's stdout is a terminal. */
enum pty_mode { PTY_AUTO, PTY_ALWAYS, PTY_NEVER };

/* What --progress takes as a sign that the job is not hanging. */
enum progress_kind {
    PROGRESS_ANY,       /* output or a heartbeat from any rank */
    PROGRESS_HEARTBEAT, /* a heartbeat from each rank that has had one */
    PROGRESS_LINE,      /* a line of output that matches TEXT */
    PROGRESS_FILE,      /* a change to the file TEXT */
};

#define PROGRESS_REGEX_FLAGS (REG_EXTENDED | REG_NEWLINE | REG_NOSUB)

struct progress_rule {
    enum progress_kind kind;
    char *text;
};

struct job_config {
    struct strv env;       /* the launcher's variables, less those that belong to one host */
    struct strv overrides; /* -genv and --mca: for every program */
    struct strv exports;   /* -x, in order: each program gets those that came before it */
    char *directory;       /* the launcher's working directory */
    char *tmpdir;          /* NULL, or where job directories go */
    char *net;             /* NULL, "none", or the networks and interfaces for the ranks */
    struct binding binding;
    struct process_limits limits;
    uint32_t idle_ms;    /* 0, or how long the ranks may show no sign of life */
    uint32_t startup_ms; /* 0, or the same until their first sign */
    struct progress_rule progress;
    uint32_t grace_ms, max_restarts;
    uint32_t slot_cpus;  /* in a pool, the CPUs that go with one slot; otherwise 0 */
    bool leaves_threads; /* muster was called by another launcher's name, which sets no count */
    uint32_t stdin_rank;
    bool shares_stdin; /* every rank reads the stdin of its host's muster, as under torchrun */
    enum pty_mode pty;
    bool terminal;           /* the launcher's output goes to a terminal */
    bool stderr_is_terminal; /* the launcher's is, so each rank's is too */
    bool merge_stderr;
    bool survive;     /* ranks then ignore SIGPIPE, which a write to a dead peer would raise */
    bool as_torchrun; /* muster was called by that name: it serves the store, and offers no PMI */
    /* A task shares its output with other tasks, so even a lone rank's lines are kept whole. It has
     * no report and no debugger, so the launcher is not told its pids. */
    bool is_task;
    bool shares_env; /* ENV is the tree's SHARED_ENV, so it is not sent again with each task */
    bool is_check;   /* a host that joined runs this command, and not its own; it shows no output */
    struct strv debugger;   /* if any, the words to put before the command of STDIN_RANK */
    uint16_t rows, columns; /* of the terminal */
    bool hold;              /* ranks of the first world wait for a debugger */
    /* The job has one host and cannot restart, so that host may end it unasked once its ranks have
     * exited. That saves a short task a round trip. */
    bool ends_unasked;
};

void job_config_fini(struct job_config *c);
void job_config_encode(const struct job_config *c, struct buf *out);
bool job_config_decode(struct job_config *c, struct reader *r);

/* Lays the variables that options set for APP over ENV. */
void job_config_set_variables(const struct job_config *c, const struct app *app, struct strv *env);
