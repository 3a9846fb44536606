/* Chooses the plan's hosts. They come from -H lists, a host file, a scheduler's allocation or a
 * rank file, or are added as they join. */
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "placement/allocation.h"
#include "plan/plan.h"

bool plan_is_local(const struct plan *plan, const char *name)
{
    /* A standing daemon may run in another container or as another user, so the launcher connects
     * to it even on its own host. */
    if (plan->options->connect)
        return plan->tree.agent_kind == AGENT_LOCAL;
    /* Slurm gives its signals and some devices only to steps. So unless the launcher is in a step
     * itself, even its own host is reached through srun. */
    if (plan->tree.agent_kind == AGENT_SLURM && !plan->options->join) {
        struct strv env = strv_view(environ);

        if (!allocation_is_in_step(&env))
            return strcmp(name, "localhost") == 0;
    }
    return plan->tree.agent_kind == AGENT_LOCAL || this_host_is(name);
}

bool plan_runs_here_alone(const struct plan *plan)
{
    return !plan->options->join && plan->options->nodes <= 1 && plan->hosts.count == 1 &&
           plan_is_local(plan, plan->hosts.v[0].name);
}

/* Reads the hosts on offer, from a host file or the scheduler's allocation. If -H has LISTED all
 * the hosts already, only an explicit host file is read. */
static bool read_offered(struct plan *plan, const struct strv *env, bool listed,
                         struct hosts *offered, struct error *err)
{
    const struct options *o = plan->options;
    enum scheduler scheduler = allocation_detect(env);
    const char *file = o->hostfile;

    if (!file && o->pretend_hosts) {
        char *list = xformat("host[1-%u]", o->pretend_hosts);
        bool valid = hosts_add_list(offered, span_of(list), err);

        xreplace(&plan->hosts_source, "--pretend-hosts");
        free(list);
        return valid;
    }
    if (!file && listed)
        return true;
    if (!file && scheduler) {
        xreplace(&plan->hosts_source, scheduler_name(scheduler));
        return allocation_read(scheduler, env, offered, err);
    }
    if (!file && !(file = o->default_hostfile))
        return true;
    xreplace(&plan->hosts_source, file);
    if (hostfile_read(offered, file, err))
        return true;

    const struct origin *origin = options_origin(o, "--hostfile");
    /* The user may not have meant ':' to start another program. In `cut -d : -f 1`, the -f then
     * reads as muster's host file option. */
    return origin && origin->app > 0 && options_hint_at_colon(o, err);
}

static bool add_relative(const struct hosts *offered, struct span word, struct table *named,
                         struct buf *list, struct error *err)
{
    struct span rest = word;
    uint32_t number = UINT32_MAX;

    if (span_skip(&rest, "+n")) {
        if (!span_u32(span_cut(&rest, ':'), MAX_HOSTS, &number) || number >= offered->count)
            return fail(err, "-H: there is no host %.*s among the %zu of a host file or allocation",
                        SPAN_ARG(word), offered->count);
        buf_printf(list, "%s:", offered->v[number].name);
        if (rest.len)
            buf_add(list, rest);
        else
            buf_decimal(list, offered->v[number].slots);
        buf_u8(list, ',');
        table_put(named, span_of(offered->v[number].name), named);
        return true;
    }
    if (!span_skip(&rest, "+e") ||
        (rest.len && !(span_skip(&rest, ":") && span_u32(rest, MAX_HOSTS, &number))))
        return fail(err, "-H: '%.*s' is not +nINDEX, +e or +e:COUNT", SPAN_ARG(word));

    uint32_t found = 0;
    for (size_t i = 0; i < offered->count && found < number; i++) {
        if (table_put(named, span_of(offered->v[i].name), named))
            continue;
        buf_printf(list, "%s:%u,", offered->v[i].name, offered->v[i].slots);
        found++;
    }
    return found == number || (found && number == UINT32_MAX) ||
           fail(err, "-H: %.*s asks for more unused hosts than the %u that are left",
                SPAN_ARG(word), found);
}

/* Replaces Open MPI's relative names in the -H lists. "+n1" is the second host on offer, and "+e:2"
 * is two hosts that no earlier entry has named. */
static bool resolve_relative_hosts(struct apps *apps, const struct hosts *offered,
                                   struct error *err)
{
    struct table named = {0};
    bool valid = true;

    for (struct app *app = apps->v; valid && app < apps->v + apps->count; app++) {
        struct buf list = {0};

        for (struct span rest = span_of(app->hosts ? app->hosts : ""); valid && rest.len;) {
            struct span word = span_cut(&rest, ',');

            if (span_among(word, "+*")) {
                valid = add_relative(offered, word, &named, &list, err);
            } else {
                buf_printf(&list, "%.*s,", SPAN_ARG(word));
                table_put(&named, span_cut(&word, ':'), &named);
            }
        }
        if (app->hosts)
            xreplace(&app->hosts, buf_string(&list));
        buf_fini(&list);
    }
    table_fini(&named, NULL);
    return valid;
}

/* Adds the hosts in one program's -H list to the plan. A host that several programs name keeps the
 * slots from the first list. */
static bool add_listed(struct plan *plan, const char *list, const struct hosts *offered,
                       struct error *err)
{
    struct hosts listed = {0};
    bool valid = hosts_add_list(&listed, span_of(list), err) || fail_at(err, "-H: ");

    for (size_t i = 0; valid && i < listed.count; i++) {
        const struct host *host = &listed.v[i];
        uint32_t in_offered = hosts_find(offered, host->name);

        if (offered->count && in_offered == NO_HOST)
            valid = fail(err, "-H names %s, which is not in %s", host->name, plan->hosts_source);
        else if (hosts_find(&plan->hosts, host->name) == NO_HOST)
            valid = hosts_add(
                &plan->hosts,
                offered->count && host->bare && host->slots == 1 ? &offered->v[in_offered] : host,
                err);
    }
    hosts_fini(&listed);
    return valid;
}

static void drop_this_host(struct hosts *hosts)
{
    struct hosts others = {0};
    struct error ignored; /* cannot fail: HOSTS has accepted each host already */

    for (size_t i = 0; i < hosts->count; i++)
        if (!this_host_is(hosts->v[i].name))
            hosts_add(&others, &hosts->v[i], &ignored);
    hosts_fini(hosts);
    *hosts = others;
}

/* Adds the hosts for the programs that have no -H list. */
static bool add_unlisted(struct plan *plan, const struct hosts *offered, struct error *err)
{
    struct host self = {.name = (char *)plan_own_name(), .slots = 1, .per_core = true};

    if (!offered->count && plan->options->mapping.dialect == DIALECT_OPENMPI &&
        !plan->options->rankfile)
        return hosts_add(&plan->hosts, &self, err);
    return hosts_add_missing(&plan->hosts, offered, err);
}

/* Resolves the rank file's relative names ("+n0" is the plan's first host), and adds the hosts that
 * only the rank file names. */
static bool add_rankfile_hosts(struct plan *plan, struct error *err)
{
    struct strv *names = &plan->rankfile.hosts;
    size_t known = plan->hosts.count;

    for (size_t rank = 0; rank < names->count; rank++) {
        struct span name = span_of(names->v[rank]);
        uint32_t index;

        if (span_skip(&name, "+n")) {
            if (!span_u32(name, MAX_HOSTS, &index) || index >= known)
                return fail(err, "%s: there is no host %s", plan->options->rankfile,
                            names->v[rank]);
            xreplace(&names->v[rank], plan->hosts.v[index].name);
        } else if (hosts_find(&plan->hosts, names->v[rank]) >= known &&
                   !hosts_add(&plan->hosts, &(struct host){.name = names->v[rank], .slots = 1},
                              err)) {
            return fail_at(err, "%s: ", plan->options->rankfile);
        }
    }
    return true;
}

/* If -H and a host file were set at different levels, such as the command line and a defaults file,
 * drops the one from the weaker level. */
static void choose_between_list_and_file(struct options *o)
{
    const struct origin *list = options_origin(o, "-H"), *file = options_origin(o, "--hostfile");

    if (list && file && list->level > file->level)
        xreplace(&o->hostfile, NULL);
    if (list && file && list->level < file->level)
        xreplace(&o->apps.v[0].hosts, NULL);
}

static bool gather_hosts(struct plan *plan, const struct strv *env, struct hosts *offered,
                         struct error *err)
{
    struct options *o = plan->options;
    size_t lists = 0;
    bool relative = false;

    choose_between_list_and_file(o);
    for (size_t i = 0; i < o->apps.count; i++) {
        lists += o->apps.v[i].hosts != NULL;
        relative |= o->apps.v[i].hosts && strchr(o->apps.v[i].hosts, '+');
    }

    /* Hydra applies a list on the first program to all programs. Open MPI applies it to that
     * program alone. */
    bool for_all = lists == 1 && o->apps.v[0].hosts &&
                   (o->apps.count == 1 || o->mapping.dialect != DIALECT_OPENMPI);
    if (for_all && o->apps.count > 1 && o->family == DIALECT_OPENMPI)
        notice("the host list applies to every program, and under Open MPI to the first alone; "
               "--dialect openmpi does as it does");

    bool all_listed = for_all || lists == o->apps.count;
    xreplace(&plan->hosts_source, lists ? "-H" : "this host");
    if (!read_offered(plan, env, all_listed && !relative, offered, err) ||
        (relative && !resolve_relative_hosts(&o->apps, offered, err)) ||
        (!all_listed && !add_unlisted(plan, offered, err)))
        return false;
    for (size_t i = 0; i < o->apps.count; i++)
        if (o->apps.v[i].hosts && !add_listed(plan, o->apps.v[i].hosts, offered, err))
            return false;
    if (for_all && !offered->count &&
        !hosts_add_list(&plan->written, span_of(o->apps.v[0].hosts), err))
        return false;
    if (!lists && (o->hostfile || !allocation_detect(env))) {
        plan->written = *offered;
        *offered = (struct hosts){0};
    }
    if (for_all)
        xreplace(&o->apps.v[0].hosts, NULL);
    return !o->rankfile ||
           (rankfile_read(&plan->rankfile, o->rankfile, err) && add_rankfile_hosts(plan, err));
}

bool plan_choose_hosts(struct plan *plan, const struct strv *env, struct error *err)
{
    const struct options *o = plan->options;
    struct host self = {.name = (char *)plan_own_name(), .slots = 1, .per_core = true};
    struct hosts offered = {0};
    bool valid = o->join || o->this_host_only || gather_hosts(plan, env, &offered, err);

    hosts_fini(&offered);
    if (o->join || o->this_host_only)
        xreplace(&plan->hosts_source, o->join ? "--join" : "this host");
    if (!valid || (plan->hosts.count == 0 && !hosts_add(&plan->hosts, &self, err)))
        return false;
    for (size_t i = 0; plan->may_block && i < plan->hosts.count; i++)
        this_host_look_up(plan->hosts.v[i].name);
    if (o->mapping.skip_local && !o->join)
        drop_this_host(&plan->hosts);
    for (struct host *host = plan->hosts.v; host < plan->hosts.v + plan->hosts.count; host++) {
        bool uncounted =
            host->per_core || (o->default_slots_for_lists && host->bare && plan->written.count);

        if (o->mapping.per_host || (uncounted && o->default_slots)) {
            host->slots = o->mapping.per_host ? o->mapping.per_host : o->default_slots;
            host->per_core = false;
        }
        plan->tree.count_cores |= host->per_core;
    }
    plan->tree.count_cores |= o->mapping.dialect == DIALECT_INTEL || o->mapping.needs_cpus ||
                              o->mapping.deal.map_in_turns || o->mapping.deal.rank_in_turns;
    return plan->hosts.count || fail(err, "-nolocal leaves no host");
}

void plan_add_joiners(struct plan *plan, const struct joiner *joiners, size_t count)
{
    struct host self = plan->hosts.v[0];
    struct error ignored;

    self.name = (char *)plan_own_name();
    hosts_fini(&plan->hosts);
    hosts_add(&plan->hosts, &self, &ignored);
    for (size_t i = 0; i < count; i++) {
        struct host host = {.name = joiners[i].name,
                            .slots = MAX(joiners[i].slots, 1),
                            .per_core = !joiners[i].slots};
        char *numbered =
            xformat("%.64s#%zu",
                    hosts_find(&plan->hosts, host.name) != NO_HOST ? host.name : "node", i + 1);

        plan->tree.count_cores |= host.per_core;
        /* Containers may share a host name, but messages must tell them apart. A name that is taken
         * or invalid is replaced by a numbered one. */
        if (hosts_find(&plan->hosts, host.name) != NO_HOST ||
            !hosts_add(&plan->hosts, &host, &ignored)) {
            host.name = numbered;
            hosts_add(&plan->hosts, &host, &ignored);
        }
        free(numbered);
    }
}
