/* What a daemon holds: its host, the jobs that use it, and those of their worlds that have ranks
 * here. daemon/job.h makes and frees them. */
#pragma once

#include "base/procfs.h"
#include "daemon/cleanup.h"
#include "daemon/output.h"
#include "daemon/stdin.h"
#include "link/listener.h"
#include "overlay/overlay.h"
#include "placement/host_info.h"
#include "rank/crash.h"

struct local_host {
    struct loop *loop;
    struct overlay overlay;
    struct sender tree;
    struct host_files *files;
    struct tree_config config;
    uint32_t number;
    const char *name;
    struct host_info info;
    /* On a host that joined: its own command line and environment. NULL elsewhere. */
    const struct apps *own_apps;
    const struct job_config *own_config;
    struct output_sink *sink; /* NULL unless it keeps its output too */

    struct pmi_server *pmi_server;
    struct pmi *pmi;
    int no_input;
    uint64_t cpu_quota; /* see daemon/readings.h for these */
    struct oom_kills oom_kills;
    uint64_t cpu_quota_valid_until_ms, oom_kills_valid_until_ms;

    struct list jobs, worlds;
    struct table jobs_by_id, worlds_by_id;
    size_t running;     /* ranks */
    bool shutting_down; /* so no end needs an answer of its own */
};

enum job_state {
    JOB_OPEN,
    JOB_ENDING,   /* its worlds have yet to be clean */
    JOB_REMOVING, /* its files */
    JOB_CLEAN,
};

struct host_job {
    struct list_link link;
    struct local_host *host;
    uint32_t id;
    struct job_config config;
    enum job_state state;
    bool output_paused;
    uint32_t signal_serials[MAX_SIGNAL + 1]; /* of the last of each that was passed on */
    struct world **known_worlds; /* all that it has been told of, with ranks here or not */
    size_t nknown;
    size_t unclean_worlds;
    bool owes_roll_call; /* an answer, which is due by the deadline */
    struct timer roll_call_deadline;
    struct receiver *receiver; /* NULL unless files are shipped */
    struct timer receiver_deadline;
};

enum shutdown_stage {
    STAGE_RUNNING,
    STAGE_GRACE,    /* ranks have had SIGTERM */
    STAGE_KILLED,   /* and SIGKILL */
    STAGE_STRAYS,   /* they have exited, but their pipes are still open */
    STAGE_SWEEPING, /* what they left running gets SIGKILL */
    STAGE_DRAINING, /* the pipes may still hold output */
    STAGE_REMOVING, /* the world's files */
    STAGE_CLEAN,
};

struct rank {
    struct host_world *world;
    uint32_t rank, app;
    struct child child;
    pid_t group; /* its process group, which may outlive it */
    struct pmi_connection *pmi;
    bool provoked, links_mpi;
    bool starting;             /* a worker has it, so it may be running with no known pid */
    uint64_t missed_signals;   /* meanwhile, as bits */
    struct rank_exit exit;     /* as far as it is known */
    uint64_t heard_signals;    /* that were passed on to it, as bits */
    struct farewell *farewell; /* NULL unless it is being ended in two steps */
    bool exit_held;            /* until the rest of its process group has gone too */
};

struct heartbeat {
    char *path; /* NULL if there is none */
    uint64_t touched, bytes;
    struct timer timer;
};

struct host_world {
    struct list_link link;
    struct local_host *host;
    struct host_job *job;
    const struct world *plan;
    uint32_t node; /* this host's number within the world */
    struct rank *ranks;
    size_t count, running, exited;
    struct starter *starter; /* NULL once all have started, unless they hold CPUs or GPUs */
    uint64_t began_ticks;    /* as /proc counts the start of a process */
    bool stopped;            /* by Ctrl-Z */

    struct oom_kills oom_kills; /* those from before the world began, or already reported */

    struct streams streams;
    struct stdin_feed input;
    struct heartbeat heartbeat;
    struct list connections;               /* to the PMI server */
    struct tmpdir_request *tmpdir_request; /* while TMPDIR is being made */
    bool wants_tmpdir, used_pmi;
    char *hwloc_xml;              /* NULL unless the ranks share one topology */
    char *tmpdir, *shared_memory; /* its directories; each is NULL unless it has been made */

    enum shutdown_stage stage;
    struct timer timer;
    uint64_t deadline_ms; /* of the grace, and later of the sweep */
    uint64_t bytes_seen;
    bool at_once;
    struct pids killed_strays; /* those that successful ranks left, and their names */
    struct buf stray_names;
};

static inline struct host_world *host_find_world(const struct local_host *host, uint32_t id)
{
    return table_get(&host->worlds_by_id, BYTES_OF(id));
}

/* These reach the launcher of that job. */
static inline void job_notice(const struct host_job *job, const char *text)
{
    message_send(job->host->tree,
                 &(struct message){MSG_NOTE, job->id, .note = {true, span_of(text)}});
}

static inline void world_fail(const struct host_world *w, const struct error *why)
{
    message_send(w->host->tree,
                 &(struct message){MSG_FAIL, w->plan->id, .error = error_text_of(why)});
}
