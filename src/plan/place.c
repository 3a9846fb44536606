#include "plan/place.h"

#include <ctype.h>
#include <string.h>

#include "base/env.h"
#include "base/log.h"
#include "link/net.h"
#include "placement/networks.h"
#include "plan/slots.h"

/* Returns the plan's name for the host NAME, or NULL. MPI_Comm_spawn may give a host's short name,
 * or another name of the launcher's host. */
static const char *known_name(const struct plan *plan, const char *name)
{
    if (hosts_find(&plan->hosts, name) != NO_HOST)
        return name;
    for (size_t i = 0; i < plan->hosts.count; i++) {
        struct span known = span_of(plan->hosts.v[i].name);

        if (span_has(known, '@'))
            span_cut(&known, '@');
        if (span_is(known, name) || span_is(span_cut(&known, '.'), name) ||
            (plan_is_local(plan, name) && plan_is_local(plan, plan->hosts.v[i].name)))
            return plan->hosts.v[i].name;
    }
    return NULL;
}

static bool read_own_hosts(const struct plan *plan, const struct app *app, struct hosts *out,
                           struct error *err)
{
    struct hosts listed = {0};
    bool valid = hosts_add_list(&listed, span_of(app->hosts), err);

    for (size_t i = 0; valid && i < listed.count; i++) {
        struct host host = listed.v[i];

        host.name = (char *)known_name(plan, host.name);
        if (plan->options->mapping.per_host && !app->is_helper)
            host.slots = plan->options->mapping.per_host;
        valid = host.name ? hosts_add(out, &host, err)
                          : fail(err, "%s is not one of the job's hosts", listed.v[i].name);
    }
    hosts_fini(&listed);
    return valid;
}

static bool add_to_size(struct world *w, uint32_t count, struct error *err)
{
    w->size += count;
    return w->size <= MAX_RANKS ||
           fail(err, "there are more ranks than the limit of %d", MAX_RANKS);
}

static bool deal_apps(const struct plan *plan, struct world *w, struct mapper *m,
                      struct deal_policy policy, struct error *err)
{
    bool valid = true;

    for (struct app *app = w->apps.v; valid && app < w->apps.v + w->apps.count; app++) {
        struct hosts own = {0};

        valid = !app->hosts || read_own_hosts(plan, app, &own, err);
        if (!app->count &&
            (app->hosts || w->apps.count == 1 || plan->options->mapping.dialect == DIALECT_HYDRA))
            app->count = hosts_total_slots(app->hosts ? &own : &plan->hosts);
        app->count = MAX(app->count, 1);
        valid = valid && add_to_size(w, app->count, err) &&
                mapper_deal(m, app->count, app->hosts ? &own : NULL, policy, err);
        hosts_fini(&own);
    }
    return valid;
}

/* Helpers take no slots. Each helper program goes round the job's hosts from the first, with one
 * process for each; or round its own list, with the counts that the list gives. */
static bool deal_helpers(const struct plan *plan, struct world *w, struct mapper *m,
                         struct error *err)
{
    bool valid = true;

    for (struct app *app = w->apps.v; valid && app < w->apps.v + w->apps.count; app++) {
        struct hosts own = {0};

        valid = !app->hosts || read_own_hosts(plan, app, &own, err);

        const struct hosts *hosts = own.count ? &own : &plan->hosts;
        if (!app->count)
            app->count = own.count ? hosts_total_slots(&own) : (uint32_t)hosts->count;
        valid = valid && add_to_size(w, app->count, err);
        for (uint32_t left = app->count, turn = 0; valid && left; turn++) {
            const struct host *host = &hosts->v[turn % hosts->count];
            uint32_t count = MIN(left, own.count ? MAX(host->slots, 1) : 1);

            mapper_put(m, hosts_find(&plan->hosts, host->name), count);
            left -= count;
        }
        hosts_fini(&own);
    }
    return valid;
}

/* Sets the programs' rank counts when a rank file or -rankmap has LISTED that many ranks. A program
 * with no count gets them all if it is the only program, and otherwise one. */
static bool count_listed(struct world *w, size_t listed, struct error *err)
{
    for (struct app *app = w->apps.v; app < w->apps.v + w->apps.count; app++) {
        if (!app->count)
            app->count = w->apps.count == 1 ? (uint32_t)listed : 1;
        if (!add_to_size(w, app->count, err))
            return false;
    }
    return true;
}

static bool follow_rankfile(const struct plan *plan, struct world *w, struct mapper *m,
                            struct error *err)
{
    const struct rankfile *file = &plan->rankfile;

    if (!count_listed(w, file->hosts.count, err))
        return false;
    if (w->size > file->hosts.count)
        return fail(err, "%s does not place rank %zu", plan->options->rankfile, file->hosts.count);
    for (uint32_t rank = 0; rank < w->size; rank++) {
        uint32_t host = hosts_find(&plan->hosts, file->hosts.v[rank]);

        if (host == NO_HOST)
            return fail(err, "%s is not one of the job's hosts", file->hosts.v[rank]);
        mapper_put(m, host, 1);
        if (file->cpus.v[rank][0])
            *PUSH(w->pins, w->npins) = (struct pin){rank, xstrdup(file->cpus.v[rank])};
    }
    return true;
}

static bool next_number(struct span *text, uint32_t *number)
{
    size_t digits = 0;

    while (text->len && !isdigit((unsigned char)text->ptr[0]))
        span_take(text, 1);
    while (digits < text->len && isdigit((unsigned char)text->ptr[digits]))
        digits++;
    return span_u32(span_take(text, digits), MAX_RANKS, number);
}

/* Places ranks by Hydra's -rankmap, such as "0,1,1" or "(vector,(0,2,1))". The map gives hosts by
 * index, and repeats until every rank is placed. */
static bool follow_rankmap(const struct plan *plan, struct world *w, struct mapper *m,
                           struct error *err)
{
    const char *map = plan->options->rankmap;
    bool vector = strstr(map, "vector"), valid = true;
    uint32_t *hosts = NULL, first, width = 1, each = 1;
    size_t count = 0;

    for (struct span rest = span_of(map); valid && next_number(&rest, &first);) {
        valid = (!vector || (next_number(&rest, &width) && next_number(&rest, &each))) &&
                first + width <= plan->hosts.count && count + (uint64_t)width * each <= MAX_RANKS;
        for (uint32_t i = 0; valid && i < width * each; i++)
            *PUSH(hosts, count) = first + i / each;
    }
    if (!valid || count == 0)
        valid =
            fail(err, "-rankmap: '%s' is not a map of the job's %zu hosts", map, plan->hosts.count);
    valid = valid && count_listed(w, count, err);
    for (uint32_t rank = 0; valid && count && rank < w->size; rank++)
        mapper_put(m, hosts[rank % count], 1);
    free(hosts);
    return valid;
}

static bool advise_on_networks(const struct plan *plan, const struct host_info *info,
                               struct world *w, struct error *err)
{
    const char *pinned = plan->job.net;
    struct placement_cursor at = {0};

    networks_judge(info, plan->hosts.count, &w->good, &w->bad);
    for (size_t i = 0; w->index == 0 && i < w->bad.count; i++)
        trace("the network %s does not connect the hosts",
              address_format_network(&w->bad.v[i]).text);

    for (struct share s; placement_next(&w->placement, &at, &s) && (pinned || s.first_rank == 0);) {
        struct interfaces chosen = {0};

        networks_choose(&info[s.host], &w->good, &w->bad, pinned, &chosen);
        if (s.first_rank == 0) {
            w->master = networks_address(info, plan->hosts.count, s.host, &chosen);
            w->master_port = info[s.host].free_port;
        }
        free(chosen.v);
        if (pinned && strcmp(pinned, "none") != 0 && chosen.count == 0 && !plan->options->dry_run) {
            fail(err, "%s has no interface that matches --net %s", plan->hosts.v[s.host].name,
                 pinned);
            return hint(err, "`muster --doctor` lists each host's networks");
        }
    }
    return true;
}

static bool check_local_ranks(const struct plan *plan, const struct world *w, struct error *err)
{
    if (w->size <= MAX_LOCAL_RANKS)
        return true;

    uint32_t *ranks = xcalloc(plan->hosts.count, sizeof *ranks), fullest = 0;
    struct placement_cursor at = {0};
    for (struct share s; placement_next(&w->placement, &at, &s);)
        if ((ranks[s.host] += s.count) > ranks[fullest])
            fullest = s.host;

    uint32_t most = ranks[fullest];
    free(ranks);
    return most <= MAX_LOCAL_RANKS ||
           fail(err, "%s would run %u ranks, and the limit for one host is %d",
                plan->hosts.v[fullest].name, most, MAX_LOCAL_RANKS);
}

/* Programs such as JAX take the first host of SLURM_STEP_NODELIST for that of rank 0. The daemons'
 * own steps may have other hosts than the world, or have them in another order. */
static void describe_as_slurm_step(const struct plan *plan, struct world *w)
{
    struct placement_cursor at = {0};
    struct strv names = {0};
    struct buf list = {0};

    if (plan->options->join || plan->options->dry_run || !env_get(&plan->job.env, "SLURM_JOB_ID"))
        return;
    for (struct share s; placement_next(&w->placement, &at, &s);)
        if (s.node == names.count)
            strv_add(&names, plan->hosts.v[s.host].name);
    hosts_abbreviate(&names, &list);
    for (size_t i = 0; i < w->apps.count; i++) {
        env_set(&w->apps.v[i].env, "SLURM_STEP_NODELIST", buf_string(&list));
        env_put_take(&w->apps.v[i].env, xformat("SLURM_STEP_NUM_NODES=%u", w->nodes));
    }
    strv_fini(&names);
    buf_fini(&list);
}

static struct world *finish(const struct plan *plan, const struct host_info *info, struct world *w,
                            struct mapper *m, bool placed, struct error *err)
{
    w->nodes = mapper_finish(m, &w->placement);
    w->mapping = placement_pmi_mapping(&w->placement);
    w->universe = MAX(w->universe, w->size);
    mapper_free(m);
    if (placed && check_local_ranks(plan, w, err) && advise_on_networks(plan, info, w, err)) {
        describe_as_slurm_step(plan, w);
        return w;
    }
    world_free(w);
    return NULL;
}

/* Places the helpers that serve FIRST, if the command line has any, and sets both worlds' head. */
static bool add_helpers(const struct plan *plan, const struct host_info *info, struct world *first,
                        struct error *err)
{
    struct world *w = first;

    if (first->apps.count < plan_apps(plan)->count) {
        struct mapper *m = mapper_new(&plan->hosts, NULL);

        w = NEW(struct world);
        w->index = HELPERS_WORLD;
        apps_copy(&w->apps, plan_apps(plan));
        apps_keep(&w->apps, true);
        if (!(first->helpers = finish(plan, info, w, m, deal_helpers(plan, w, m, err), err)))
            return false;
    }
    first->head = w->head = w->master;
    first->head_port = w->head_port = net_side_port(w->master_port, PORT_FOR_HELPERS);
    if (w != first) /* the ranks' MASTER_PORT may be on the same host */
        w->master_port = net_side_port(w->master_port, PORT_AMONG_HELPERS);
    return true;
}

struct world *place_first_world(struct plan *plan, const struct host_info *info, struct error *err)
{
    const struct options *o = plan->options;
    struct world *w = NEW(struct world);
    struct host_order order;
    uint32_t asked = 0;

    apps_copy(&w->apps, plan_apps(plan));
    apps_keep(&w->apps, false);
    slots_settle(plan, info, &order);
    w->universe = o->universe ? o->universe : hosts_total_slots(&plan->hosts);
    for (size_t i = 0; i < w->apps.count; i++)
        asked = MIN(asked + w->apps.v[i].count, MAX_RANKS);
    slots_fit_cpus(plan, info, asked);

    struct mapper *m = mapper_new(&plan->hosts, NULL);
    if (order.count)
        mapper_follow(m, order.v, order.count);
    free(order.v);

    bool placed = o->rankfile  ? follow_rankfile(plan, w, m, err)
                  : o->rankmap ? follow_rankmap(plan, w, m, err)
                               : deal_apps(plan, w, m, o->mapping.deal, err);
    if (placed && o->stdin_rank < ALL_RANKS && o->stdin_rank >= w->size)
        placed = fail(err, "%s names rank %u, and there are %u",
                      o->debugger.count ? "--debug-rank" : "--stdin", o->stdin_rank, w->size);
    if (!(w = finish(plan, info, w, m, placed, err)) || !add_helpers(plan, info, w, err)) {
        world_free(w);
        return NULL;
    }
    slots_compare_with_hydra(plan, w, asked > 0);
    return w;
}

struct world *place_spawned_world(const struct plan *plan, const struct host_info *info,
                                  const uint32_t *busy, const struct world *first, uint32_t index,
                                  struct apps *apps, struct error *err)
{
    struct world *w = NEW(struct world);
    struct mapper *m = mapper_new(&plan->hosts, busy);
    struct deal_policy policy = {.map = BY_SLOT,
                                 .rank = BY_SLOT,
                                 .refuse_overfill = plan->options->mapping.deal.refuse_overfill};

    *w = (struct world){.index = index,
                        .universe = first->universe,
                        .apps = *apps,
                        .head = first->head,
                        .head_port = first->head_port};
    *apps = (struct apps){0};
    return finish(plan, info, w, m, deal_apps(plan, w, m, policy, err), err);
}
