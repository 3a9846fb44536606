#include "launcher/plan.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "job/allocation.h"
#include "job/environment.h"
#include "link/net.h"

const char *plan_own_name(void)
{
    static char name[HOST_NAME_MAX + 1];

    if (!name[0] && (gethostname(name, sizeof name) < 0 || !text_is_plain(name) || name[0] == '-'))
        memcpy(name, "localhost", sizeof "localhost");
    return name;
}

static bool is_this_host(const char *name)
{
    struct span own = span_of(plan_own_name()), given = span_of(name);
    struct address number;

    if (address_parse(given, &number))
        return net_is_own(&number);
    /* n1 is n1.example.org, but n1.example.org is not n1.example.com. */
    if (!span_has(own, '.') || !span_has(given, '.')) {
        own = span_cut(&own, '.');
        given = span_cut(&given, '.');
    }
    return strcmp(name, "localhost") == 0 ||
           (own.len == given.len && strncasecmp(own.ptr, given.ptr, own.len) == 0);
}

bool plan_is_local(const struct plan *plan, const char *name)
{
    /* A standing daemon may run in another container or as another user, so it is always called. */
    return plan->setup.agent_kind == AGENT_LOCAL || (!plan->options->connect && is_this_host(name));
}

static void note_source(struct plan *plan, const char *what)
{
    option_text(&plan->hosts_source, what);
}

/* The hosts on offer: a file's, a scheduler's, or none. */
static bool read_pool(struct plan *plan, const struct strv *env, bool listed, struct hosts *pool,
                      struct error *err)
{
    const struct options *o = plan->options;
    enum scheduler scheduler = allocation_detect(env);
    const char *file = o->hostfile;

    if (!file && listed)
        return true;
    if (!file && scheduler) {
        note_source(plan, scheduler_name(scheduler));
        return allocation_read(scheduler, env, pool, err);
    }
    if (!file && !(file = o->default_hostfile))
        return true;
    note_source(plan, file);
    return hostfile_read(pool, file, err);
}

/* Adds a program's hosts to the job's. One that several programs name keeps its first slots. */
static bool add_listed(struct plan *plan, const char *list, const struct hosts *pool,
                       struct error *err)
{
    struct hosts listed = {0};
    bool valid = hosts_add_list(&listed, span_of(list), err) || fail_at(err, "-H: ");

    for (size_t i = 0; valid && i < listed.count; i++) {
        const struct host *host = &listed.v[i];
        uint32_t in_pool = hosts_find(pool, host->name);

        if (pool->count && in_pool == NO_HOST)
            valid = fail(err, "-H names %s, which is not in %s", host->name, plan->hosts_source);
        else if (hosts_find(&plan->hosts, host->name) == NO_HOST)
            valid = hosts_add(&plan->hosts,
                              pool->count && host->slots == 1 ? &pool->v[in_pool] : host, err);
    }
    hosts_fini(&listed);
    return valid;
}

static bool add_all(struct hosts *to, const struct hosts *from, bool skip_local, struct error *err)
{
    for (size_t i = 0; i < from->count; i++)
        if (hosts_find(to, from->v[i].name) == NO_HOST &&
            !(skip_local && is_this_host(from->v[i].name)) && !hosts_add(to, &from->v[i], err))
            return false;
    return true;
}

/* Turns "+n0" into the first host, and adds the hosts that only the rank file names. */
static bool add_ranked(struct plan *plan, struct error *err)
{
    struct strv *names = &plan->rankfile.hosts;
    size_t offered = plan->hosts.count;

    for (size_t rank = 0; rank < names->count; rank++) {
        struct span name = span_of(names->v[rank]);
        uint32_t index;

        if (span_skip(&name, "+n")) {
            if (!span_u32(name, MAX_HOSTS, &index) || index >= offered)
                return fail(err, "%s: there is no host %s", plan->options->rankfile,
                            names->v[rank]);
            option_text(&names->v[rank], plan->hosts.v[index].name);
        } else if (hosts_find(&plan->hosts, names->v[rank]) >= offered &&
                   !hosts_add(&plan->hosts, &(struct host){names->v[rank], .slots = 1}, err)) {
            return fail_at(err, "%s: ", plan->options->rankfile);
        }
    }
    return true;
}

/* Where a list and a file come from different places, the nearer one alone counts. */
static void choose_between_list_and_file(struct options *o)
{
    const struct origin *list = options_origin(o, "-H"), *file = options_origin(o, "--hostfile");

    if (list && file && list->level > file->level)
        option_text(&o->hostfile, NULL);
    if (list && file && list->level < file->level)
        option_text(&o->apps.v[0].hosts, NULL);
}

static bool gather_hosts(struct plan *plan, const struct strv *env, struct hosts *pool,
                         struct error *err)
{
    struct options *o = plan->options;
    size_t lists = 0;

    choose_between_list_and_file(o);
    for (size_t i = 0; i < o->apps.count; i++)
        lists += o->apps.v[i].hosts != NULL;

    bool for_all = lists == 1 && o->apps.v[0].hosts; /* as Hydra has it */
    bool all_listed = for_all || lists == o->apps.count;
    note_source(plan, lists ? "-H" : "this host");
    if (!read_pool(plan, env, all_listed, pool, err) ||
        (!all_listed && !add_all(&plan->hosts, pool, false, err)))
        return false;
    for (size_t i = 0; i < o->apps.count; i++)
        if (o->apps.v[i].hosts && !add_listed(plan, o->apps.v[i].hosts, pool, err))
            return false;
    if (for_all)
        option_text(&o->apps.v[0].hosts, NULL);
    return !o->rankfile ||
           (rankfile_read(&plan->rankfile, o->rankfile, err) && add_ranked(plan, err));
}

static bool choose_hosts(struct plan *plan, const struct strv *env, struct error *err)
{
    const struct options *o = plan->options;
    struct host self = {(char *)plan_own_name(), 1, 0, true};
    struct hosts pool = {0}, remote = {0};
    bool valid = o->join || gather_hosts(plan, env, &pool, err);

    hosts_fini(&pool);
    if (o->join)
        note_source(plan, "--join");
    if (!valid || (plan->hosts.count == 0 && !hosts_add(&plan->hosts, &self, err)))
        return false;
    if (o->mapping.skip_local && !o->join) {
        add_all(&remote, &plan->hosts, true, err);
        hosts_fini(&plan->hosts);
        plan->hosts = remote;
    }
    for (struct host *host = plan->hosts.v; host < plan->hosts.v + plan->hosts.count; host++) {
        if (o->mapping.per_host || (host->per_core && o->default_slots)) {
            host->slots = o->mapping.per_host ? o->mapping.per_host : o->default_slots;
            host->per_core = false;
        }
        plan->setup.count_cores |= host->per_core;
    }
    return plan->hosts.count || fail(err, "-nolocal leaves no host");
}

static bool is_installed(const char *program)
{
    char *path = process_find(program, getenv("PATH"), NULL);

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

static bool choose_agent(struct plan *plan, const struct strv *env, struct error *err)
{
    const struct options *o = plan->options;
    struct setup *setup = &plan->setup;

    if (o->launcher && strcmp(o->launcher, "fork") == 0) {
        setup->agent_kind = AGENT_LOCAL;
        return true;
    }

    const char *command = o->agent ? o->agent : default_agent(o, env, err);
    if (!command)
        return false;
    if (strchr(command, '/') && access(command, X_OK) == 0)
        strv_add(&setup->agent, command); /* whatever spaces are in it */
    else
        strv_add_words(&setup->agent, span_of(command));
    if (setup->agent.count == 0)
        return fail(err, "--agent names no program");
    if (strchr(setup->agent.v[0], '/')) { /* daemons run it too, from elsewhere */
        char *relative = setup->agent.v[0];

        setup->agent.v[0] = file_resolve(setup->directory, relative);
        free(relative);
    }

    struct span name = span_of(file_base_name(setup->agent.v[0]));
    if (span_is(name, "qrsh") && setup->agent.count == 1)
        strv_add_words(&setup->agent, SPAN("-inherit -noshell -V"));
    setup->agent_kind = span_is(name, "srun") ? AGENT_SLURM : AGENT_SHELL;
    plan->flat = o->head_only || span_among(name, "srun qrsh pbs_tmrsh blaunch");

    /* A scheduler's agent would choke on options that are meant for ssh. */
    if (o->agent_arguments && (o->agent || o->launcher || span_is(name, "ssh")))
        strv_add_words(&setup->agent, span_of(o->agent_arguments));
    return true;
}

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

static char *copy(const char *text)
{
    return text ? xstrdup(text) : NULL;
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
    setup->remote_path = copy(o->remote_path);
    setup->key_path = o->files.key ? file_resolve(setup->directory, o->files.key) : NULL;
    setup->fanout = o->fanout;
    setup->ports = o->ports;
    setup->net = copy(o->net);
    setup->net_include = copy(o->net_include);
    setup->net_exclude = copy(o->net_exclude);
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
    if (!choose_agent(plan, env, err) || !choose_hosts(plan, env, err) ||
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

void plan_seat_joiners(struct plan *plan, const struct lobby_guest *guests, size_t count)
{
    struct host self = plan->hosts.v[0];
    struct error ignored;

    self.name = (char *)plan_own_name();
    hosts_fini(&plan->hosts);
    hosts_add(&plan->hosts, &self, &ignored);
    for (size_t i = 0; i < count; i++) {
        struct host host = {guests[i].name, MAX(guests[i].slots, 1), .per_core = !guests[i].slots};
        char *numbered =
            xformat("%.64s#%zu",
                    hosts_find(&plan->hosts, host.name) != NO_HOST ? host.name : "node", i + 1);

        plan->setup.count_cores |= host.per_core;
        /* Containers may share a name, and each must have its own in messages. */
        if (hosts_find(&plan->hosts, host.name) != NO_HOST ||
            !hosts_add(&plan->hosts, &host, &ignored)) {
            host.name = numbered;
            hosts_add(&plan->hosts, &host, &ignored);
        }
        free(numbered);
    }
}
