/* From the options to a job: its hosts, its agent and its settings. */
#pragma once

#include "boot/join/server.h"
#include "cli/options.h"
#include "placement/host_info.h"
#include "placement/hostfile.h"
#include "plan/this_host.h"

struct plan {
    struct options *options;
    struct tree_config tree;
    struct job_config job; /* borrows from the options */
    struct hosts hosts;
    char *hosts_source; /* in words */
    bool flat;          /* only the launcher logs in */
    bool may_block;     /* no loop runs while the plan is made */
    struct rankfile rankfile;
    struct hosts written; /* the one file or list that the hosts come from, if there is just one */
};

/* Both borrow O. A plan needs plan_fini even after a failure. */
bool plan_init(struct plan *plan, struct options *o, const struct strv *env, struct error *err);
/* For a job on a tree that is there already: the plan has no agent, and no hosts yet. */
bool plan_init_job(struct plan *plan, struct options *o, const struct strv *env, struct error *err);
void plan_fini(struct plan *plan);

/* Makes the hosts this one and then those that joined. */
void plan_add_joiners(struct plan *plan, const struct joiner *joiners, size_t count);
/* Whether a name, as the user wrote it, means the launcher's host. It never blocks. */
bool plan_is_local(const struct plan *plan, const char *name);

/* The steps of plan_init that have files of their own. */
bool plan_choose_agent(struct plan *plan, const struct strv *env, struct error *err);
bool plan_choose_hosts(struct plan *plan, const struct strv *env, struct error *err);
