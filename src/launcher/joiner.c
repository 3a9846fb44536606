#include "launcher/joiner.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/env.h"
#include "base/log.h"
#include "cli/option.h"
#include "console/local_output.h"
#include "daemon/process.h"
#include "job/restart.h"
#include "launcher/joiner_status.h"
#include "link/net.h"
#include "placement/allocation.h"

struct member {
    struct child guard;
    const struct options *options;
    int stopped_by; /* a signal, or 0 */
};

/* Returns the variable that gives this host's number, or NULL. Each Job of a JobSet numbers its own
 * Pods from 0, and a Pod cannot know the sizes of the Jobs before its own. So only the first Job's
 * Pods have numbers, and node 0 places the others after them, by name. */
static const char *node_variable(const struct options *o, const struct strv *env)
{
    const char *name = o->ignores_node_variables ? NULL : allocation_node_variable(env);
    const char *job = env_get(env, "JOB_GLOBAL_INDEX");
    bool in_later_job = job && *job && !span_is(span_of(job), "0");

    return name && in_later_job && span_is(span_of(name), "JOB_COMPLETION_INDEX") ? NULL : name;
}

bool joiner_describe(struct join *join, const struct options *o, const struct strv *env,
                     struct error *err)
{
    const char *variable = node_variable(o, env);
    struct span host;

    *join =
        (struct join){.nodes = o->nodes, .node_rank = o->node_rank, .slots = o->mapping.per_host};
    join->job_id = o->job_id ? o->job_id : "";
    join->name = plan_own_name();
    join->patience_ms = o->launch_ms;
    join->for_pool = o->pool || o->tasks;
    if (!net_split_endpoint(span_of(o->join), &host, &join->port) || host.len == 0)
        return fail(err, "--join: '%s' is not HOST:PORT", o->join);
    join->host = span_dup(host);
    if (span_of(join->job_id).len > JOB_ID_MAX)
        return fail(err, "--job-id is over the limit of %d bytes", JOB_ID_MAX);
    if (o->node_rank == NO_RANK && variable &&
        !option_number(env_get(env, variable), 0, MAX_HOSTS - 1, &join->node_rank, err))
        return fail_at(err, "%s: ", variable);
    if (join->node_rank != NO_RANK && join->node_rank >= o->nodes)
        return fail(err, "%s is %u, but --nodes %u numbers the hosts from 0 to %u",
                    o->node_rank == NO_RANK ? variable : "--node-rank", join->node_rank, o->nodes,
                    o->nodes - 1);
    return key_load(o->files.key, &join->key, err);
}

static void guard_exited(void *ctx, int status, const struct rusage *usage)
{
}

static void signalled(void *ctx, int number)
{
    struct member *m = ctx;

    if (!m->guard.pid || number == SIGTSTP)
        return;
    if (!signal_asks_to_end(number)) {
        kill(m->guard.pid, number);
        return;
    }
    m->stopped_by = number;
    kill(m->guard.pid, signal_for_ending(m->options, number));
}

/* Runs this host's daemon on LINK until the daemon exits. Returns whether to join again. */
static bool serve(struct loop *loop, const struct plan *plan, struct link *link,
                  struct join_outcome *outcome)
{
    struct own_command own = {&plan->options->apps, &plan->job, outcome,
                              plan->options->local_output ? local_output_new(plan) : NULL};
    struct member m = {.guard = {.exited = guard_exited}, .options = plan->options};

    *outcome = (struct join_outcome){0};
    fail(&outcome->error, "the musterd of this host was stopped or killed");
    m.guard.pid = daemon_fork_take(link, &own);
    free(own.sink);
    if (m.guard.pid < 0)
        return fail(&outcome->error, "cannot start musterd: %s", explain(errno));
    child_watch(&m.guard, loop);
    loop_on_signal(loop, signalled, &m);
    while (m.guard.pid)
        loop_turn(loop);
    loop_on_signal(loop, NULL, NULL);

    /* As PID 1, this process inherits the daemon if the guard was killed, and must stay until the
     * daemon has cleaned up. It does not wait for any other child. */
    if (outcome->daemon)
        waitpid(outcome->daemon, NULL, 0);
    if (m.stopped_by && !outcome->told)
        fail(&outcome->error, "this host has left the job, on %s", signal_name(m.stopped_by));
    return outcome->again && !m.stopped_by;
}

struct join_server *joiner_take_part(struct loop *loop, const struct plan *plan, struct join *join,
                                     struct error *end)
{
    static struct joiner_status status; /* its clients may outlast this call */
    struct join_outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (outcome == MAP_FAILED) {
        fail(end, "cannot join: %s", explain(errno));
        return NULL;
    }
    joiner_status_start(&status, loop, join, outcome);
    for (bool first = true;; first = false) {
        struct link *link;
        int listener;

        switch (join_job(loop, join, first, &listener, &link, end)) {
        case JOIN_FAILED:
            return NULL;
        case JOIN_LEADS:
            status_server_stop(&status.server); /* the launcher answers from here on */
            return join_server_new_take(loop, join, listener);
        case JOIN_WELCOMED:
            break;
        }

        status.has_place = true;

        bool again = serve(loop, plan, link, outcome);
        status.has_place = false;
        *end = outcome->error;
        join->attempts = MAX(join->attempts, outcome->attempts);
        if (!again || (!outcome->told && join->attempts > plan->options->restarts))
            return NULL;
        notice("%s; joining again", end->cause);
    }
}
