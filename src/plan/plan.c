#include "plan/plan.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "placement/allocation.h"
#include "placement/environment.h"

/* Whether only this user, the user's group and root can write to PATH and the directories above it.
 * If so here, the same is likely to hold on the other hosts. */
static bool is_safe_place(const char *path)
{
    char *partial = xstrdup(path);
    bool safe = true;

    for (char *end = strchr(partial, '\0'); safe && end && end > partial;
         end = strrchr(partial, '/')) {
        struct stat file;

        *end = '\0';
        safe = stat(partial, &file) == 0 && (file.st_uid == 0 || file.st_uid == geteuid()) &&
               !(file.st_mode & S_IWOTH) && (!(file.st_mode & S_IWGRP) || file.st_gid == getegid());
    }
    free(partial);
    return safe;
}

/* Whether plan/place.c is sure to put rank 0 on the first host and to place no helpers, whatever
 * becomes of the hosts. */
static bool only_first_host_serves(const struct plan *plan)
{
    const struct options *o = plan->options;
    const struct hosts *written = &plan->written;

    if (o->join || plan->tree.resilient || o->check || o->check_pairs)
        return false;
    return !o->rankfile && !o->rankmap && o->apps.count == 1 && !o->apps.v[0].hosts &&
           !o->apps.v[0].is_helper &&
           (!written->order || hosts_find(&plan->hosts, written->v[0].name) == 0);
}

static bool describe_tree(struct plan *plan, struct error *err)
{
    const struct options *o = plan->options;
    struct tree_config *tree = &plan->tree;
    struct key key;

    if (!plan_runs_here_alone(plan)) {
        tree->own_path = path_of_self();
        tree->own_path_is_safe = tree->own_path && is_safe_place(tree->own_path);
    }
    xreplace(&tree->agent_search_path, getenv("PATH"));
    xreplace(&tree->agent_directory, plan->job.directory);
    xreplace(&tree->remote_path, o->remote_path);
    tree->key_path = o->files.key ? file_resolve(plan->job.directory, o->files.key) : NULL;
    tree->fanout = o->fanout;
    tree->ports = o->ports;
    xreplace(&tree->net_include, o->net_include);
    xreplace(&tree->net_exclude, o->net_exclude);
    tree->launch_ms = o->launch_ms;
    tree->host_ms = o->host_ms;
    tree->count_cores |= o->binding.per_place || o->doctor;
    tree->count_places = o->binding.spread;
    tree->hwthreads = o->binding.hwthreads;
    tree->list_interfaces = plan->hosts.count > 1 || o->nodes > 1 || o->net;
    tree->joined = o->join;
    tree->may_restart = o->restarts;
    tree->resilient = !o->doctor && (o->restarts || o->survive || o->elastic || o->spares);
    tree->count_cores |= o->join && tree->resilient;
    tree->only_first_host_serves = only_first_host_serves(plan);
    tree->verbose = o->verbose;
    strv_add_words(&tree->daemon_wrapper, span_of(o->daemon_wrapper ? o->daemon_wrapper : ""));
    if (o->remote_path && (!text_is_plain(o->remote_path) || o->remote_path[0] == '-'))
        return fail(err, "--remote-path must need no quoting, and '%s' does", o->remote_path);

    bool usable = !o->files.key || key_load(o->files.key, &key, err);
    key_wipe(&key);
    return usable;
}

/* A rank may run torchrun, or another muster that joins. The path of a key is no secret. */
static void pass_on_key_path(struct job_config *job, const struct strv *env)
{
    const char *given = env_get(env, "MUSTER_KEY");
    char *path = given && *given ? file_resolve(job->directory, given) : NULL;

    if (path)
        env_set(&job->env, "MUSTER_KEY", path);
    free(path);
}

static void describe_terminal(const struct options *o, struct job_config *job)
{
    enum { RANK_TAG = sizeof "[1000] " - 1, TIMESTAMP = sizeof "2000-01-01T00:00:00 " - 1 };
    const struct torchrun *t = &o->torchrun;
    struct winsize size = {0};

    job->terminal = (!o->stdout_pattern || o->tee) && isatty(STDOUT_FILENO);
    job->stderr_is_terminal = (!o->stderr_pattern || o->tee) && !t->redirects && !t->tee &&
                              o->pty != PTY_NEVER && isatty(STDERR_FILENO);
    if (job->terminal || job->stderr_is_terminal)
        ioctl(job->terminal ? STDOUT_FILENO : STDERR_FILENO, TIOCGWINSZ, &size);

    /* A progress bar fills the width that its rank is told, so that must leave room for the tag. */
    unsigned margin = (o->tag || o->fold ? RANK_TAG : 0U) + (o->timestamps ? TIMESTAMP : 0U);
    job->rows = size.ws_row;
    job->columns = (uint16_t)(size.ws_col - MIN(margin, size.ws_col / 2U));
}

static void describe_job(struct plan *plan, const struct strv *env)
{
    const struct options *o = plan->options;
    struct job_config *job = &plan->job;
    struct strv travelling = {0};

    environment_for_job(env, &travelling);
    for (size_t i = 0; i < travelling.count; i++)
        if (!options_own_variable(travelling.v[i]))
            strv_add(&job->env, travelling.v[i]);
    strv_fini(&travelling);
    pass_on_key_path(job, env);

    job->overrides = o->env;
    job->exports = o->later;
    job->binding = o->binding;
    job->net = o->net;
    job->tmpdir = o->tmpdir ? file_resolve(job->directory, o->tmpdir) : NULL;
    job->stdin_rank = o->stdin_rank;
    job->shares_stdin = o->torchrun.called && !o->debugger.count;
    job->debugger = o->debugger;
    describe_terminal(o, job);
    job->pty = o->pty;
    job->survive = o->survive;
    job->as_torchrun = o->torchrun.called;
    job->leaves_threads = o->called_as != CALLED_MUSTER || o->torchrun.called;
    job->merge_stderr = o->merge_stderr;
    job->max_restarts = o->restarts;
    job->limits = limits_of_this_process();
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        job->limits.soft[i] = MAX(job->limits.soft[i], o->least_limits[i]);
    job->idle_ms = o->idle_ms;
    job->startup_ms = o->startup_ms;
    job->progress.kind = o->progress.kind;
    xreplace(&job->progress.text, o->progress.text);
    job->grace_ms = o->grace_ms;
}

/* Adds the ssh options for a port= in the host file and for -enable-x. */
static bool add_ssh_options(struct plan *plan, struct error *err)
{
    struct strv *agent = &plan->tree.agent;
    bool is_ssh = agent->count && strcmp(file_base_name(agent->v[0]), "ssh") == 0;
    const struct host *first = NULL;

    for (const struct host *h = plan->hosts.v; h < plan->hosts.v + plan->hosts.count; h++) {
        if (plan_is_local(plan, h->name))
            continue;
        if (first && h->port != first->port) {
            fail(err, "%s and %s have different ports, and muster gives ssh one for all",
                 first->name, h->name);
            return hint(err, "set each host's Port in ~/.ssh/config");
        }
        first = first ? first : h;
    }
    if (first && first->port && is_ssh) {
        strv_add(agent, "-p");
        strv_add_take(agent, xformat("%u", first->port));
    } else if (first && first->port) {
        notice("ignoring port= in the host file: the agent is not ssh");
    }
    if (first && plan->options->forward_x && is_ssh) {
        strv_add(agent, "-X");
        plan->flat = true; /* ssh must run where the X display is */
    } else if (first && plan->options->forward_x) {
        notice("ignoring -enable-x: the agent is not ssh");
    }
    return true;
}

/* A variable such as CUDA_VISIBLE_DEVICES describes one host, so muster does not send it to the
 * others. Outside a batch job, a Pod or a rank, the user must have set the variable, and may expect
 * it to apply on every host, as it does under Hydra. */
static void warn_of_gpu_lists(const struct plan *plan, const struct strv *env)
{
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                        "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"};
    const struct options *o = plan->options;

    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *name = names[i];
        bool has_remote = false;

        if (!env_get(env, name) || env_get(&o->env, name) || env_get(&o->apps.v[0].env, name) ||
            o->dry_run || o->join || allocation_detect(env) ||
            environment_has_any(env, "KUBERNETES_SERVICE_HOST MUSTER_RANK"))
            continue;
        for (size_t host = 0; !has_remote && host < plan->hosts.count; host++)
            has_remote = !plan_is_local(plan, plan->hosts.v[host].name);
        if (has_remote)
            notice("%s is not sent to other hosts, whose ranks may use any of their GPUs; "
                   "`-x %s` sends it",
                   name, name);
    }
}

static bool has_enough_hosts(const struct plan *plan, struct error *err)
{
    const struct options *o = plan->options;
    uint32_t least = MAX(o->least_nodes, 1);

    return o->join || plan->hosts.count >= least + o->spares ||
           fail(err, "the job needs %u host%s and %u spare%s, and %s has %zu", least, plural(least),
                o->spares, plural(o->spares), plan->hosts_source, plan->hosts.count);
}

static bool begin(struct plan *plan, struct options *o, bool may_block, struct error *err)
{
    *plan = (struct plan){.options = o, .may_block = may_block};
    for (size_t i = 0; i < o->warnings.count; i++)
        notice("%s", o->warnings.v[i]);
    /* This prefers $PWD, which is more likely to exist on the other hosts than the path that an
     * automounter resolves it to. */
    plan->job.directory = get_current_dir_name();
    return plan->job.directory ||
           fail(err, "cannot find the current directory: %s", explain(errno));
}

bool plan_init(struct plan *plan, struct options *o, const struct strv *env, struct error *err)
{
    if (!begin(plan, o, true, err) || !plan_choose_agent(plan, env, err) ||
        !plan_choose_hosts(plan, env, err) || !has_enough_hosts(plan, err) ||
        !add_ssh_options(plan, err) || !describe_tree(plan, err))
        return false;
    warn_of_gpu_lists(plan, env);
    describe_job(plan, env);
    return true;
}

bool plan_init_job(struct plan *plan, struct options *o, const struct strv *env, struct error *err)
{
    /* Tasks are planned on the pool's event loop, which must not block. */
    if (!begin(plan, o, !o->tasks, err))
        return false;
    describe_job(plan, env);
    return true;
}

void plan_fini(struct plan *plan)
{
    tree_config_fini(&plan->tree);
    strv_fini(&plan->job.env);
    free(plan->job.directory);
    free(plan->job.tmpdir);
    free(plan->hosts_source);
    hosts_fini(&plan->hosts);
    hosts_fini(&plan->written);
    strv_fini(&plan->rankfile.hosts);
    strv_fini(&plan->rankfile.cpus);
}
