#include "pool/request.h"

#include "base/env.h"
#include "cli/option.h"
#include "plan/place.h"

bool is_option_of_pool(struct span name)
{
    return span_among(name, "--agent --fanout --remote-path --ports --join --nodes --node-rank "
                            "--job-id --connect --cert --cert-key --ca --key --launch-timeout "
                            "--host-timeout --pool --tasks --task-log --resume --daemon-wrapper "
                            "--spares --max-failures --check --check-pairs");
}

bool is_on_command_line(const struct options *o, const char *name)
{
    const struct origin *origin = options_origin(o, name);

    return origin && origin->level == FROM_COMMAND_LINE;
}

/* Hosts from variables and files of defaults were used to make the pool, so they do not apply to a
 * job inside it. */
static void drop_inherited_hosts(struct options *o)
{
    if (!is_on_command_line(o, "-H"))
        xreplace(&o->apps.v[0].hosts, NULL);
    if (!is_on_command_line(o, "--hostfile"))
        xreplace(&o->hostfile, NULL);
    if (options_origin(o, "--ppn") && !is_on_command_line(o, "--ppn"))
        o->mapping.per_host = 0;
    xreplace(&o->default_hostfile, NULL);
    xreplace(&o->join, NULL);
    free((char *)o->files.key);
    o->files.key = NULL;
    if (!o->tasks && (is_on_command_line(o, "--spares") || is_on_command_line(o, "--nodes")))
        options_warn(o, "ignoring --nodes and --spares: the pool chooses the job's hosts");
    if (!o->tasks && (is_on_command_line(o, "--check") || is_on_command_line(o, "--check-pairs")))
        options_warn(o, "ignoring --check and --check-pairs: give them to the pool");
    o->nodes = o->least_nodes = o->spares = o->connect = 0;
    o->elastic = false;
}

static bool places_its_own_ranks(const struct options *o)
{
    for (size_t i = 0; i < o->apps.count; i++)
        if (o->apps.v[i].hosts)
            return true;
    return o->rankfile || (o->hostfile && (o->rankmap || o->mapping.sequential));
}

static bool count_ranks_by_host(struct plan *plan, struct demand *d, struct error *err)
{
    struct host_info *unknown = xcalloc(plan->hosts.count, sizeof *unknown);
    char *net = plan->job.net;
    struct placement_cursor at = {0};

    plan->job.net = NULL; /* no host's interfaces are known yet */

    struct world *world = place_first_world(plan, unknown, err);
    for (size_t i = 0; world && i < plan->hosts.count; i++) {
        const char *name = plan->hosts.v[i].name;

        plan->hosts.v[i].per_core = false;
        hosts_add(&d->hosts, &(struct host){.name = (char *)name}, err);
    }
    for (struct share s; world && placement_next(&world->placement, &at, &s);)
        d->hosts.v[s.host].slots += s.count;
    d->exact = world;
    d->ranks = world ? world->size : 0;
    plan->job.net = net;
    world_free(world);
    free(unknown);
    return d->exact;
}

static void describe_binding(const struct options *o, struct demand *d)
{
    const struct binding *b = &o->binding;

    d->gpus = b->gpus;
    d->gpu_sharers = b->gpu_sharers;
    d->unit = b->cpu_set || b->lists.count || o->rankfile || (b->cpu_exclude && !b->bind)
                  ? WHOLE_HOST
                  : b->bind;
    d->width = b->divide ? 0 : MAX(b->width, 1);
}

static void describe_ranks(const struct options *o, struct demand *d)
{
    const struct mapping *m = &o->mapping;
    uint64_t ranks = 0;

    for (size_t i = 0; i < o->apps.count; i++)
        ranks += MAX(o->apps.v[i].count, o->apps.count > 1);
    d->ranks = ranks ? (uint32_t)MIN(MAX(ranks, o->universe), MAX_RANKS + 1) : 0;
    d->per_place = o->binding.per_place ? o->binding.per_place : m->per_host;
    d->place = o->binding.per_place ? o->binding.spread : LEVEL_NONE;
    d->spread = m->deal.map == BY_NODE;
    d->oversubscribe = m->overfill_given && !m->deal.refuse_overfill;
}

bool request_init(struct plan *plan, struct demand *d, struct options *o, const struct strv *env,
                  struct error *err)
{
    *d = (struct demand){0};
    drop_inherited_hosts(o);
    if (options_origin(o, "--helper")) {
        *plan = (struct plan){.options = o};
        return fail(err, "--helper cannot be used in a pool, where every process needs a slot");
    }

    bool exact = places_its_own_ranks(o);
    if (!plan_init_job(plan, o, env, err) ||
        ((exact || o->hostfile) && !plan_choose_hosts(plan, env, err)))
        return false;
    env_unset(&plan->job.env, POOL_VARIABLE);
    describe_binding(o, d);
    if (exact)
        return count_ranks_by_host(plan, d, err);
    describe_ranks(o, d);
    for (size_t i = 0; i < plan->hosts.count; i++)
        hosts_add(&d->hosts, &plan->hosts.v[i], err);
    hosts_fini(&plan->hosts);
    hosts_fini(&plan->written);
    return true;
}

void request_fini(struct plan *plan, struct demand *d)
{
    plan_fini(plan);
    demand_fini(d);
}
