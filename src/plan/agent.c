/* The plan's agent: the user's, the scheduler's, or ssh. */
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "job/allocation.h"
#include "plan/plan.h"

static bool is_installed(const char *program)
{
    char *path = path_find(program, getenv("PATH"), NULL);

    free(path);
    return path != NULL;
}

static const char *default_agent(const struct options *o, const struct strv *env, struct error *err)
{
    static const char *const kinds[][2] = {
        [SCHEDULER_NONE] = {"ssh", "ssh"},         [SCHEDULER_SLURM] = {"slurm", "srun"},
        [SCHEDULER_GRID_ENGINE] = {"sge", "qrsh"}, [SCHEDULER_PBS] = {"pbs", "pbs_tmrsh"},
        [SCHEDULER_LSF] = {"lsf", "blaunch"},      {"rsh", "rsh"},
    };
    enum scheduler scheduler = allocation_detect(env);

    for (size_t i = 0; o->launcher && i < LENGTH(kinds); i++)
        if (strcmp(o->launcher, kinds[i][0]) == 0)
            return kinds[i][1];
    if (o->launcher) {
        fail(err, "the launcher '%s' is not ssh, rsh, fork, slurm, sge, pbs or lsf", o->launcher);
        return NULL;
    }
    if (scheduler == SCHEDULER_GRID_ENGINE && o->no_qrsh)
        return "ssh";
    return scheduler && is_installed(kinds[scheduler][1]) ? kinds[scheduler][1] : "ssh";
}

bool plan_choose_agent(struct plan *plan, const struct strv *env, struct error *err)
{
    const struct options *o = plan->options;
    struct tree_config *tree = &plan->tree;

    if (o->launcher && strcmp(o->launcher, "fork") == 0) {
        tree->agent_kind = AGENT_LOCAL;
        return true;
    }

    const char *command = o->agent ? o->agent : default_agent(o, env, err);
    if (!command)
        return false;
    if (strchr(command, '/') && access(command, X_OK) == 0)
        strv_add(&tree->agent, command); /* whatever spaces are in it */
    else
        strv_add_words(&tree->agent, span_of(command));
    if (tree->agent.count == 0)
        return fail(err, "--agent names no program");
    if (strchr(tree->agent.v[0], '/')) { /* daemons run it too, from elsewhere */
        char *relative = tree->agent.v[0];

        tree->agent.v[0] = file_resolve(plan->job.directory, relative);
        free(relative);
    }

    struct span name = span_of(file_base_name(tree->agent.v[0]));
    if (span_is(name, "qrsh") && tree->agent.count == 1)
        strv_add_words(&tree->agent, SPAN("-inherit -noshell -V"));
    tree->agent_kind = span_is(name, "srun") ? AGENT_SLURM : AGENT_SHELL;
    plan->flat = o->head_only || span_among(name, "srun qrsh pbs_tmrsh blaunch");

    /* A scheduler's agent would choke on options that are meant for ssh. */
    if (o->agent_arguments && (o->agent || o->launcher || span_is(name, "ssh")))
        strv_add_words(&tree->agent, span_of(o->agent_arguments));
    return true;
}
