/* Turns the parsed options into a plan for a job: its hosts, the agent (such as ssh or srun) that
 * starts their daemons, and the settings that the daemons are sent. */
#pragma once

#include "boot/join/server.h"
#include "cli/options.h"
#include "placement/host_info.h"
#include "placement/hostfile.h"
#include "plan/this_host.h"

struct plan {
    struct options *options;
    /* NULL, or commands that take the place of the options': a task's, or those that name shipped
     * files. */
    const struct apps *other_apps;
    struct tree_config tree;
    struct job_config job; /* borrows from the options */
    struct hosts hosts;
    char *hosts_source; /* where the hosts came from, for messages: "-H", a file's name */
    bool flat;          /* the launcher logs in to every host; no daemon starts another */
    bool may_block;     /* no event loop is running, so planning may look up host names */
    struct rankfile rankfile;
    /* The host file or -H list as the user wrote it, in order and with repeats. Empty unless the
     * hosts all come from that one source. */
    struct hosts written;
};

static inline const struct apps *plan_apps(const struct plan *plan)
{
    return plan->other_apps ? plan->other_apps : &plan->options->apps;
}

/* Plans a job that starts its own daemons. The plan borrows O, and needs plan_fini even after a
 * failure. */
bool plan_init(struct plan *plan, struct options *o, const struct strv *env, struct error *err);
/* Like plan_init, for a job on a tree that is already running. The plan has no agent, and no hosts
 * yet. */
bool plan_init_job(struct plan *plan, struct options *o, const struct strv *env, struct error *err);
void plan_fini(struct plan *plan);

/* Replaces the plan's hosts with the launcher's host, followed by the hosts that joined. */
void plan_add_joiners(struct plan *plan, const struct joiner *joiners, size_t count);
/* Whether NAME, as the user wrote it, is a host whose daemon the launcher starts directly, with no
 * agent. Never blocks. */
bool plan_is_local(const struct plan *plan, const char *name);
/* Whether the job's only daemon is one that the launcher starts directly. */
bool plan_runs_here_alone(const struct plan *plan);

/* The steps of plan_init that have files of their own. */
bool plan_choose_agent(struct plan *plan, const struct strv *env, struct error *err);
bool plan_choose_hosts(struct plan *plan, const struct strv *env, struct error *err);
