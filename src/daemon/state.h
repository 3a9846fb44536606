/* What a daemon holds: its host, the jobs that use it, and those of their worlds that have ranks
 * here. daemon/job.h makes and frees them. */
#pragma once

#include "base/brief_calls.h"
#include "base/procfs.h"
#include "daemon/cleanup.h"
#include "daemon/launches.h"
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
    struct output_sink *sink; /* NULL unless this host writes its ranks' output itself */

    struct pmi_server *pmi_server;
    struct pmi *pmi;
    int no_input;       /* in a pool, the empty stdin that its tasks share; otherwise -1 */
    uint64_t cpu_quota; /* see daemon/readings.h for these */
    struct oom_kills oom_kills;
    uint64_t cpu_quota_valid_until_ms, oom_kills_valid_until_ms;

    struct launch_port launch_port;
    struct brief_calls starts; /* the searches for programs, and their execs */
    struct list jobs, worlds;
    struct list due_jobs, due_worlds; /* those that jobs_advance has work for */
    bool streams_need_care;           /* some stream is paused, or has seen a traceback */
    struct table jobs_by_id, worlds_by_id;
    size_t running;     /* ranks */
    bool shutting_down; /* MSG_DONE then answers for every job, so no MSG_END is answered */
};

enum job_state {
    JOB_OPEN,
    JOB_ENDING,   /* the job's worlds are being ended and cleaned up */
    JOB_REMOVING, /* the job's shipped files are being removed */
    JOB_CLEAN,
};

struct host_job {
    struct list_link link;
    struct local_host *host;
    uint32_t id;
    struct job_config config;
    enum job_state state;
    bool output_paused;
    uint32_t signal_serials[MAX_SIGNAL + 1]; /* by signal: the serial that was last passed on */
    struct world **known_worlds;             /* all of the job's, with ranks on this host or not */
    size_t nknown;
    size_t unclean_worlds;
    bool has_lent; /* see MSG_LEND */
    struct list_link due_link;
    bool is_due;
    bool owes_roll_call; /* the launcher awaits this host's MSG_ROLL_ANSWER */
    struct timer roll_call_deadline;
    struct receiver *receiver; /* NULL unless files are shipped */
    struct timer receiver_deadline;
    struct torch_server *torch_server; /* NULL unless this host serves PyTorch's store */
};

enum shutdown_stage {
    STAGE_RUNNING,
    STAGE_GRACE,    /* ranks have had SIGTERM */
    STAGE_KILLED,   /* ranks have had SIGKILL */
    STAGE_STRAYS,   /* ranks have exited, but other processes hold their pipes open */
    STAGE_SWEEPING, /* the processes that ranks left running get SIGKILL */
    STAGE_DRAINING, /* the pipes may still hold output */
    STAGE_REMOVING, /* the world's temporary files are being removed */
    STAGE_CLEAN,
};

struct rank {
    struct host_world *world;
    uint32_t rank, app;
    struct child child;
    pid_t group; /* its process group, which may outlive it */
    struct pmi_connection *pmi;
    bool provoked;             /* muster has signalled it to end */
    bool terminated_by_slurm;  /* Slurm has sent SIGTERM to all of its processes */
    bool links_mpi;            /* its program links an MPI library */
    bool starting;             /* its batch is starting, so it may run with no known pid */
    uint64_t missed_signals;   /* bits for the signals that came while it was starting */
    struct rank_exit exit;     /* as far as it is known */
    uint64_t heard_signals;    /* bits for the signals that were passed on to it */
    struct farewell *farewell; /* NULL unless it is being ended in two steps */
    bool exit_held;            /* its exit is reported only once its process group is empty */
};

/* See daemon/diagnosis.h. */
struct exception_watch {
    struct timer timer;
    uint32_t wait_ms; /* with which TIMER was last started */
    bool is_reported;
};

struct host_world {
    struct list_link link;
    struct local_host *host;
    struct host_job *job;
    const struct world *plan;
    uint32_t node; /* this host's number within the world */
    struct rank *ranks;
    size_t count, running, exited;
    struct starter *starter; /* NULL once all ranks have started, unless they hold CPUs or GPUs */
    uint64_t began_ticks;    /* when the world began, on the clock of /proc's start times */
    bool stopped;            /* by Ctrl-Z */

    struct oom_kills oom_kills; /* those from before the world began, or already reported */

    struct streams streams;
    struct stdin_feed input;
    struct list guests; /* see daemon/guests.h */
    struct exception_watch exceptions;
    struct heartbeat *heartbeat;           /* NULL unless progress is watched */
    struct list connections;               /* to the PMI server */
    struct tmpdir_request *tmpdir_request; /* while TMPDIR is being made */
    bool wants_tmpdir, used_pmi;
    char *hwloc_xml;              /* NULL unless the ranks share one topology */
    char *tmpdir, *shared_memory; /* the world's directories; each is NULL until it is made */

    struct list_link due_link;
    bool is_due;
    enum shutdown_stage stage;
    struct timer timer;
    uint64_t deadline_ms;      /* of the grace, and later of the sweep */
    uint64_t bytes_seen;       /* the output so far, when the strays were last given time */
    bool at_once;              /* the world is ending with no grace */
    struct pids killed_strays; /* the processes that successful ranks left running */
    struct buf stray_names;
};

/* These two have jobs_advance look at the job or world until it has nothing more to do there. */
static inline void job_make_due(struct host_job *job)
{
    if (!job->is_due)
        list_append(&job->host->due_jobs, &job->due_link);
    job->is_due = true;
}

static inline void world_make_due(struct host_world *w)
{
    if (!w->is_due)
        list_append(&w->host->due_worlds, &w->due_link);
    w->is_due = true;
}

static inline struct host_world *host_find_world(const struct local_host *host, uint32_t id)
{
    return table_get(&host->worlds_by_id, BYTES_OF(id));
}

/* Helpers are not bound, and see all of their host's GPUs. */
static inline const struct binding *world_binding(const struct host_world *w)
{
    static const struct binding none;

    return world_is_helpers(w->plan) ? &none : &w->job->config.binding;
}

/* These two send a notice, or an error that ends the job, to the job's launcher. */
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
