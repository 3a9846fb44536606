/* Chooses the agent that starts daemons: the one that the user names, the batch system's, or ssh.
 */
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "placement/allocation.h"
#include "placement/slurm_job.h"
#include "plan/plan.h"

static const struct {
    const char *launcher, *program; /* LAUNCHER is the agent's name in Hydra's -launcher option */
} agents[] = {
    [SCHEDULER_NONE] = {"ssh", "ssh"},         [SCHEDULER_SLURM] = {"slurm", "srun"},
    [SCHEDULER_GRID_ENGINE] = {"sge", "qrsh"}, [SCHEDULER_PBS] = {"pbs", "pbs_tmrsh"},
    [SCHEDULER_LSF] = {"lsf", "blaunch"},      {"rsh", "rsh"},
};

static bool take_pbs_exec(void *ctx, struct span line, struct error *err)
{
    if (span_skip(&line, "PBS_EXEC=")) {
        buf_clear(ctx);
        buf_printf(ctx, "%.*s/bin", SPAN_ARG(line));
    }
    return true;
}

/* Adds the directory of the batch system's commands to OUT. It need not be in a job's PATH. */
static void add_directory(enum scheduler scheduler, const struct strv *env, struct buf *out)
{
    const char *root = env_get(env, "SGE_ROOT"), *machine = env_get(env, "ARC");
    const char *pbs = env_get(env, "PBS_EXEC"), *pbs_file = env_get(env, "PBS_CONF_FILE");
    struct error ignored;

    if (scheduler == SCHEDULER_GRID_ENGINE && root && machine)
        buf_printf(out, "%s/bin/%s", root, machine);
    else if (scheduler == SCHEDULER_LSF && env_get(env, "LSF_BINDIR"))
        buf_puts(out, env_get(env, "LSF_BINDIR"));
    else if (scheduler == SCHEDULER_PBS && pbs)
        buf_printf(out, "%s/bin", pbs);
    else if (scheduler == SCHEDULER_PBS)
        file_parse_lines(pbs_file ? pbs_file : "/etc/pbs.conf", take_pbs_exec, out, &ignored);
}

/* The command for the batch system's agent, or NULL if it is not installed. */
static char *find_agent(enum scheduler scheduler, const struct strv *env)
{
    const char *program = agents[scheduler].program;
    char *path = path_find(program, getenv("PATH"), NULL);
    struct buf directory = {0};

    if (path) {
        free(path);
        return xstrdup(program);
    }
    add_directory(scheduler, env, &directory);
    path = directory.len ? path_find(program, buf_string(&directory), NULL) : NULL;
    buf_fini(&directory);
    return path;
}

/* Whether the user has chosen a launcher. From 23.11 Slurm sets HYDRA_BOOTSTRAP=slurm in every job,
 * which is no choice of the user's. */
static bool names_launcher(const struct options *o, enum scheduler scheduler)
{
    return o->launcher && !(scheduler == SCHEDULER_SLURM && strcmp(o->launcher, "slurm") == 0 &&
                            getenv("HYDRA_BOOTSTRAP"));
}

/* The caller frees the result. */
static char *default_agent(const struct options *o, const struct strv *env, struct error *err)
{
    enum scheduler scheduler = allocation_detect(env);
    char *found;

    if (names_launcher(o, scheduler)) {
        for (size_t i = 0; i < LENGTH(agents); i++)
            if (strcmp(o->launcher, agents[i].launcher) == 0)
                return (found = find_agent((enum scheduler)i, env)) ? found
                                                                    : xstrdup(agents[i].program);
        fail(err, "the launcher '%s' is not ssh, rsh, fork, slurm, sge, pbs or lsf", o->launcher);
        return NULL;
    }
    if (!scheduler || (scheduler == SCHEDULER_GRID_ENGINE && o->no_qrsh) ||
        !(found = find_agent(scheduler, env)))
        return xstrdup("ssh");
    return found;
}

/* Slurm puts --external-launcher among Hydra's extra arguments. It is left out here, because
 * boot/agent/slurm.c decides whether to pass it. */
static void add_arguments(struct strv *agent, const char *arguments)
{
    struct strv words = {0};

    strv_add_words(&words, span_of(arguments));
    for (size_t i = 0; i < words.count; i++)
        if (strcmp(words.v[i], SLURM_EXTERNAL_LAUNCHER) != 0)
            strv_add(agent, words.v[i]);
    strv_fini(&words);
}

/* Without --no-kill, Slurm ends the job before muster could go on without a node. */
static void consult_slurm(const struct options *o, const struct strv *env)
{
    if (!env_get(env, "SLURM_JOB_ID") || o->dry_run)
        return;
    if (o->warn_signal)
        slurm_job_find_end(env);
    if ((o->survive || o->spares || o->elastic) && !o->join && !slurm_job_has_no_kill(env))
        notice("Slurm ends the whole job when a node fails, unless it was submitted with "
               "--no-kill; put `#SBATCH --no-kill` in the job's script");
}

bool plan_choose_agent(struct plan *plan, const struct strv *env, struct error *err)
{
    const struct options *o = plan->options;
    struct tree_config *tree = &plan->tree;

    consult_slurm(o, env);
    if (o->pretend_hosts || (o->launcher && strcmp(o->launcher, "fork") == 0)) {
        tree->agent_kind = AGENT_LOCAL;
        return true;
    }

    char *command = o->agent ? xstrdup(o->agent) : default_agent(o, env, err);
    if (!command)
        return false;
    if (strchr(command, '/') && access(command, X_OK) == 0)
        strv_add(&tree->agent, command); /* one word, even if the path has spaces */
    else
        strv_add_words(&tree->agent, span_of(command));
    free(command);
    if (tree->agent.count == 0)
        return fail(err, "--agent names no program");
    if (strchr(tree->agent.v[0], '/')) { /* daemons run the agent too, in other directories */
        char *relative = tree->agent.v[0];

        tree->agent.v[0] = file_resolve(plan->job.directory, relative);
        free(relative);
    }

    struct span name = span_of(file_base_name(tree->agent.v[0]));
    if (span_is(name, "qrsh") && tree->agent.count == 1)
        strv_add_words(&tree->agent, SPAN("-inherit -noshell -V"));
    tree->agent_kind = span_is(name, "srun")        ? AGENT_SLURM
                       : span_is(name, "pbs_tmrsh") ? AGENT_PBS
                                                    : AGENT_SHELL;
    plan->flat = o->head_only || (!o->join && span_among(name, "srun qrsh pbs_tmrsh blaunch"));

    /* A batch system's agent would refuse options that are meant for ssh, so it gets them only if
     * the user has named it. */
    const char *hydras = env_get(env, "HYDRA_LAUNCHER_EXTRA_ARGS");
    bool for_hydras_launcher =
        o->launcher && hydras && o->agent_arguments && strcmp(hydras, o->agent_arguments) == 0;
    if (o->agent_arguments && (for_hydras_launcher || o->agent ||
                               names_launcher(o, allocation_detect(env)) || span_is(name, "ssh")))
        add_arguments(&tree->agent, o->agent_arguments);
    return true;
}
