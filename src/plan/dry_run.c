#include "plan/dry_run.h"

#include <errno.h>
#include <unistd.h>

#include "base/env.h"
#include "base/json.h"
#include "base/text.h"
#include "plan/draw.h"
#include "plan/place.h"
#include "plan/slots.h"
#include "rank/discover.h"

struct host_ranks {
    struct share *shares;
    size_t count;
};

/* The facts that --dry-run shows and --display-map does not. */
struct forecast {
    bool is_pool; /* a pool has no ranks to show, since its jobs are not known yet */
    struct strv spares;
    struct span appendix;
};

static const char *start_method(const struct plan *plan, const char *host)
{
    if (plan->options->join)
        return "join";
    if (plan->options->connect)
        return "connect";
    return plan_is_local(plan, host) ? "local" : "agent";
}

/* The value of an option such as -x may hold a password, so only the variable's name is shown. */
static struct span shown_value(const struct origin *origin)
{
    bool variable = span_among(origin->name, "-x -genv -env mca_base_env_list");

    return variable ? env_name(origin->value) : span_of(origin->value);
}

static const char *level_text(enum origin_level level)
{
    return level == FROM_COMMAND_LINE ? "command line"
           : level <= FROM_USER_FILE  ? "file"
                                      : "environment";
}

static void add_command(const struct strv *argv, struct buf *out)
{
    struct buf line = {0};

    for (size_t i = 0; i < argv->count; i++) {
        buf_u8(&line, ' ');
        if (text_is_plain(argv->v[i]))
            buf_puts(&line, argv->v[i]);
        else
            text_shell(&line, argv->v[i]);
    }
    text_printable(out, buf_span(&line));
    buf_u8(out, '\n');
    buf_fini(&line);
}

static void add_range(uint32_t first, uint32_t count, struct buf *out)
{
    buf_decimal(out, first);
    if (count > 1)
        buf_printf(out, "-%u", first + count - 1);
}

static void as_text(const struct plan *plan, const struct world *w, const struct host_ranks *ranks,
                    const struct forecast *forecast, struct buf *out)
{
    const struct options *o = plan->options;
    uint32_t first = 0, slots = hosts_total_slots(&plan->hosts);

    if (forecast && forecast->is_pool)
        buf_printf(out, "a pool of %u slot%s on %zu host%s", slots, plural(slots),
                   plan->hosts.count, plural(plan->hosts.count));
    else
        buf_printf(out, "%u rank%s on %u host%s", w->size, plural(w->size), w->nodes,
                   plural(w->nodes));
    buf_puts(out, "; hosts from ");
    text_printable(out, span_of(plan->hosts_source));
    buf_u8(out, '\n');
    for (size_t i = 0; i < plan->hosts.count; i++) {
        const struct host *host = &plan->hosts.v[i];

        buf_printf(out, "  %s (%s, %u slot%s%s): %s", host->name, start_method(plan, host->name),
                   host->slots, plural(host->slots), host->per_core ? " by its cores" : "",
                   ranks[i].count ? "ranks "
                   : w->size      ? "no ranks"
                                  : "free");
        for (size_t j = 0; j < ranks[i].count; j++) {
            buf_puts(out, j ? "," : "");
            add_range(ranks[i].shares[j].first_rank, ranks[i].shares[j].count, out);
        }
        buf_u8(out, '\n');
    }
    if (forecast && forecast->spares.count) {
        buf_puts(out, "spares:");
        add_command(&forecast->spares, out);
    }
    for (const struct app *app = w->apps.v; app && app < w->apps.v + w->apps.count;
         first += app++->count) {
        buf_puts(out, "ranks ");
        add_range(first, app->count, out);
        buf_puts(out, " run:");
        add_command(&app->argv, out);
    }
    for (uint32_t i = 0, helper = 0; w->helpers && i < w->helpers->apps.count; i++) {
        const struct app *app = &w->helpers->apps.v[i];

        buf_puts(out, "helpers ");
        add_range(helper, app->count, out);
        buf_printf(out, ", from %s on, run:",
                   plan->hosts.v[placement_host_of(&w->helpers->placement, helper)].name);
        add_command(&app->argv, out);
        helper += app->count;
    }
    if (plan->tree.agent.count && !o->join && !o->connect) {
        buf_puts(out, "agent:");
        add_command(&plan->tree.agent, out);
    }
    if (forecast)
        draw_hosts(plan, w, false, out);
    buf_puts(out, "settings other than the defaults, of which the last counts:\n");
    for (const struct origin *origin = o->origins; origin && origin < o->origins + o->norigins;
         origin++) {
        buf_printf(out, "  %.*s ", SPAN_ARG(origin->name));
        text_printable(out, shown_value(origin));
        buf_printf(out, " (%s%s", level_text(origin->level), origin->file ? " " : "");
        text_printable(out, span_of(origin->file ? origin->file : ""));
        buf_puts(out, ": ");
        text_printable(out, span_of(origin->source));
        buf_puts(out, ")\n");
    }
}

static void json_span(struct buf *out, const char *key, struct span value)
{
    char *text = span_dup(value);

    json_string(out, key, text);
    free(text);
}

static void as_json(const struct plan *plan, const struct world *w, const struct host_ranks *ranks,
                    const struct forecast *forecast, struct buf *out)
{
    const struct options *o = plan->options;

    json_open(out, NULL, '{');
    json_integer(out, "version", 1);
    json_integer(out, "size", w->size);
    json_string(out, "hosts_from", plan->hosts_source);
    json_strings(out, "agent", &plan->tree.agent);
    json_open(out, "hosts", '[');
    for (size_t i = 0; i < plan->hosts.count; i++) {
        json_open(out, NULL, '{');
        json_string(out, "name", plan->hosts.v[i].name);
        json_string(out, "via", start_method(plan, plan->hosts.v[i].name));
        json_integer(out, "slots", plan->hosts.v[i].slots);
        json_bool(out, "slots_are_cores", plan->hosts.v[i].per_core);
        json_open(out, "ranks", '[');
        for (const struct share *s = ranks[i].shares; s && s < ranks[i].shares + ranks[i].count;
             s++)
            for (uint32_t rank = s->first_rank; rank < s->first_rank + s->count; rank++)
                json_integer(out, NULL, rank);
        json_close(out, ']');
        json_close(out, '}');
    }
    json_close(out, ']');
    json_open(out, "programs", '[');
    for (const struct app *app = w->apps.v; app && app < w->apps.v + w->apps.count; app++) {
        json_open(out, NULL, '{');
        json_strings(out, "argv", &app->argv);
        json_integer(out, "ranks", app->count);
        json_string(out, "directory", app->directory ? app->directory : plan->job.directory);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_open(out, "helper_hosts", '[');
    for (uint32_t i = 0; w->helpers && i < w->helpers->size; i++)
        json_string(out, NULL, plan->hosts.v[placement_host_of(&w->helpers->placement, i)].name);
    json_close(out, ']');
    if (forecast) {
        json_bool(out, "pool", forecast->is_pool);
        json_strings(out, "spares", &forecast->spares);
        draw_hosts(plan, w, true, out);
        json_encoded(out, forecast->appendix);
    }
    json_open(out, "settings", '[');
    for (const struct origin *origin = o->origins; origin && origin < o->origins + o->norigins;
         origin++) {
        json_open(out, NULL, '{');
        json_span(out, "name", origin->name);
        json_span(out, "value", shown_value(origin));
        json_string(out, "from", level_text(origin->level));
        json_string(out, "spelt", origin->source);
        json_string(out, "file", origin->file);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
    buf_u8(out, '\n');
}

static void describe(const struct plan *plan, const struct world *world, bool json,
                     const struct forecast *forecast, struct buf *out)
{
    struct host_ranks *ranks = xcalloc(plan->hosts.count, sizeof *ranks);
    struct placement_cursor at = {0};

    for (struct share s; placement_next(&world->placement, &at, &s);)
        *PUSH(ranks[s.host].shares, ranks[s.host].count) = s;
    (json ? as_json : as_text)(plan, world, ranks, forecast, out);
    if (forecast && !json)
        buf_add(out, forecast->appendix);
    for (size_t i = 0; i < plan->hosts.count; i++)
        free(ranks[i].shares);
    free(ranks);
}

void plan_describe(const struct plan *plan, const struct world *world, bool json, struct buf *out)
{
    describe(plan, world, json, NULL, out);
}

static void imagine_joiners(struct plan *plan)
{
    size_t count = plan->options->nodes - 1;
    struct joiner *joiners = xcalloc(count, sizeof *joiners);

    for (size_t i = 0; i < count; i++)
        joiners[i] = (struct joiner){.name = "", .slots = plan->options->mapping.per_host};
    plan_add_joiners(plan, joiners, count);
    free(joiners);
}

/* A job starts on the first hosts, as many as --nodes and --spares allow. Moves the remaining hosts
 * from the plan to SPARES. */
static void set_spares_aside(struct plan *plan, struct strv *spares)
{
    const struct options *o = plan->options;
    size_t most = MIN(o->nodes ? o->nodes : MAX_HOSTS, plan->hosts.count - o->spares);
    struct hosts active = {0};
    struct error ignored; /* cannot fail: the plan has accepted each host already */

    for (size_t i = 0; i < plan->hosts.count; i++) {
        if (i < most)
            hosts_add(&active, &plan->hosts.v[i], &ignored);
        else
            strv_add(spares, plan->hosts.v[i].name);
    }
    hosts_fini(&plan->hosts);
    plan->hosts = active;
}

static struct world *imagine_world(struct plan *plan, const struct host_info *each, bool is_pool,
                                   struct error *err)
{
    struct host_info *info = xcalloc(plan->hosts.count, sizeof *info);
    struct host_order order = {0};

    for (size_t i = 0; i < plan->hosts.count; i++)
        info[i] = *each;
    if (is_pool)
        slots_settle(plan, info, &order);

    struct world *world = is_pool ? NEW(struct world) : place_first_world(plan, info, err);
    free(order.v);
    free(info);
    return world;
}

static bool is_saved_host(const char *root, struct error *err)
{
    char *path = xformat("%s/sys/devices/system/cpu/online", root);
    bool found = access(path, R_OK) == 0;

    if (!found) {
        fail(err, "--topology: cannot read %s: %s", path, explain(errno));
        hint(err, "unpack the archive that hwloc-gather-topology makes of a host");
    }
    free(path);
    return found;
}

bool plan_dry_run(struct plan *plan, struct span appendix, struct buf *out, struct error *err)
{
    const char *saved = plan->options->topology;
    struct forecast forecast = {.is_pool = plan->options->pool || plan->options->tasks,
                                .appendix = appendix};
    struct host_info here = {0};

    if (saved && !is_saved_host(saved, err))
        return false;
    if (plan->options->join)
        imagine_joiners(plan);
    else if (!forecast.is_pool)
        set_spares_aside(plan, &forecast.spares);
    discover_cpus(&here, saved ? saved : "", plan->job.binding.hwthreads, true);

    struct world *world = imagine_world(plan, &here, forecast.is_pool, err);
    bool planned = world;
    if (planned)
        describe(plan, world, plan->options->json, &forecast, out);
    world_free(world);
    strv_fini(&forecast.spares);
    return planned;
}
