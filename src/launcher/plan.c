#include "launcher/plan.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "job/environment.h"

/* If only we and root can write the way to it here, the same is likely to hold on the other hosts.
 */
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

static bool describe_links(struct plan *plan, struct error *err)
{
    const struct options *o = plan->options;
    struct setup *setup = &plan->setup;
    struct key key;

    setup->several_hosts = plan->hosts.count > 1 || o->nodes > 1;
    if (setup->several_hosts ||
        (plan->hosts.count && !plan_is_local(plan, plan->hosts.v[0].name))) {
        setup->own_path = process_own_path();
        setup->own_path_is_safe = setup->own_path && is_safe_place(setup->own_path);
    }
    xreplace(&setup->remote_path, o->remote_path);
    setup->key_path = o->files.key ? file_resolve(setup->directory, o->files.key) : NULL;
    setup->fanout = o->fanout;
    setup->ports = o->ports;
    xreplace(&setup->net, o->net);
    xreplace(&setup->net_include, o->net_include);
    xreplace(&setup->net_exclude, o->net_exclude);
    strv_add_words(&setup->daemon_wrapper, span_of(o->daemon_wrapper ? o->daemon_wrapper : ""));
    if (o->remote_path && (!text_is_plain(o->remote_path) || o->remote_path[0] == '-'))
        return fail(err, "--remote-path must need no quoting, and '%s' does", o->remote_path);

    bool usable = !o->files.key || key_load(o->files.key, &key, err);
    key_wipe(&key);
    return usable;
}

static void describe_ranks(struct plan *plan, const struct strv *env)
{
    struct options *o = plan->options;
    struct setup *setup = &plan->setup;
    struct strv travelling = {0};
    struct winsize size = {0};

    environment_for_job(env, &travelling);
    for (size_t i = 0; i < travelling.count; i++)
        if (!options_own_variable(travelling.v[i]))
            strv_add(&setup->env, travelling.v[i]);
    strv_fini(&travelling);

    setup->binding = o->binding; /* borrowed: a plan is never freed */
    setup->count_cores |= o->binding.per_place || o->doctor;
    setup->tmpdir = o->tmpdir ? file_resolve(setup->directory, o->tmpdir) : NULL;
    setup->stdin_rank = o->stdin_rank;
    setup->terminal = (!o->stdout_pattern || o->tee) && isatty(STDOUT_FILENO);
    if (setup->terminal)
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    setup->rows = size.ws_row;
    setup->columns = size.ws_col;
    setup->merge_stderr = o->merge_stderr;
    setup->verbose = o->verbose;
    setup->max_restarts = o->restarts;
    setup->launch_ms = o->launch_ms;
    setup->host_ms = o->host_ms;
    setup->grace_ms = o->grace_ms;
}

bool plan_init(struct plan *plan, struct options *o, const struct strv *env, struct error *err)
{
    *plan = (struct plan){.options = o};
    /* By the name that the user knows, which is likelier than an automounter's to exist elsewhere.
     */
    plan->setup.directory = get_current_dir_name();
    if (!plan->setup.directory)
        return fail(err, "cannot find the current directory: %s", explain(errno));
    if (!plan_choose_agent(plan, env, err) || !plan_choose_hosts(plan, env, err) ||
        !describe_links(plan, err))
        return false;
    describe_ranks(plan, env);
    return true;
}

void plan_name_attempt(struct plan *plan, uint32_t restart)
{
    struct setup *setup = &plan->setup;
    char *secret = random_hex(16), *key = random_hex(16);

    free(setup->name);
    free(setup->fabric);
    setup->name = xformat("muster-%s", secret);
    setup->fabric = xformat("%.16s-%s", key, key + 16);
    setup->restart = restart;
    free(secret);
    free(key);
}
