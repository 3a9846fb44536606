#include "plan/draw.h"

#include "base/env.h"
#include "base/json.h"
#include "base/text.h"
#include "rank/affinity.h"

enum { CORES_A_LINE = 16, NOBODY = -1 };

/* Hosts that are drawn once for all, because they have the same number of ranks and the same CPUs
 * in the rank file. */
struct group {
    struct strv hosts;
    uint32_t *ranks; /* the ranks of the first host */
    const char **pins;
    uint32_t count;
};

struct groups {
    struct group *v;
    size_t count;
};

struct drawing {
    const struct group *group;
    struct host_affinity host;
    struct strv env;
    struct buf *out;
};

static void group_fini(struct group *g)
{
    strv_fini(&g->hosts);
    free(g->ranks);
    free(g->pins);
}

static void group_hosts(const struct plan *plan, const struct world *w, struct groups *groups)
{
    struct group *each = xcalloc(plan->hosts.count, sizeof *each);
    struct placement_cursor at = {0};
    struct table known = {0};

    for (struct share s; placement_next(&w->placement, &at, &s);)
        for (uint32_t rank = s.first_rank; rank < s.first_rank + s.count; rank++)
            *PUSH(each[s.host].ranks, each[s.host].count) = rank;
    for (size_t i = 0; i < plan->hosts.count; i++) {
        struct group *g = &each[i];
        struct buf key = {0};

        buf_u32(&key, g->count);
        g->pins = w->npins ? xcalloc(g->count, sizeof *g->pins) : NULL;
        for (uint32_t j = 0; g->pins && j < g->count; j++)
            buf_text(&key, g->pins[j] = world_pin(w, g->ranks[j]));

        struct group *first = table_get(&known, buf_span(&key));
        if (!first)
            table_put(&known, buf_span(&key), first = g);
        strv_add(&first->hosts, plan->hosts.v[i].name);
        buf_fini(&key);
    }
    for (size_t i = 0; i < plan->hosts.count; i++) {
        if (each[i].hosts.count && each[i].count)
            *PUSH(groups->v, groups->count) = each[i];
        else
            group_fini(&each[i]);
    }
    table_fini(&known, NULL);
    free(each);
}

static bool assign(struct drawing *d, uint32_t local_rank, struct affinity *own, struct error *err)
{
    const char *pin = d->group->pins ? d->group->pins[local_rank] : NULL;

    return affinity_assign(&d->host, local_rank, pin, own, &d->env, err);
}

struct core {
    const struct cpu *cpu; /* the core's first hardware thread */
    long first_rank;
    bool shared;
};

static bool fill_cores(struct drawing *d, struct core *cores, struct error *err)
{
    const struct topology *t = &d->host.granted;
    struct affinity own;

    for (size_t i = t->count; i--;)
        cores[t->cpus[i].place[LEVEL_CORE]] = (struct core){&t->cpus[i], NOBODY, false};
    for (uint32_t i = 0; i < d->group->count; i++) {
        if (!assign(d, i, &own, err))
            return false;
        for (const struct cpu *cpu = t->cpus; own.bound && cpu < t->cpus + t->count; cpu++) {
            struct core *core = &cores[cpu->place[LEVEL_CORE]];

            if (!cpus_has(&own.cpus, cpu->id))
                continue;
            if (core->first_rank == NOBODY)
                core->first_rank = d->group->ranks[i];
            core->shared |= core->first_rank != d->group->ranks[i];
        }
    }
    return true;
}

static void draw_gpus(const struct drawing *d, uint32_t numa_id)
{
    const struct gpus *gpus = &d->host.gpus;

    for (size_t i = 0; i < gpus->count; i++) {
        size_t users = 0;

        if (gpus->v[i].numa_id != numa_id)
            continue;
        buf_puts(d->out, numa_id == NO_NUMA ? "  GPU " : "            GPU ");
        text_printable(d->out, span_of(gpus->v[i].name));
        if (gpus->v[i].nic)
            buf_printf(d->out, " near %s", gpus->v[i].nic);
        for (uint32_t local = 0; local < d->group->count; local++)
            if (i - affinity_first_gpu(&d->host, local) < d->host.binding->gpus)
                buf_printf(d->out, "%s%u", users++ ? ", " : ": rank ", d->group->ranks[local]);
        buf_puts(d->out, users ? "\n" : ": free\n");
    }
}

static bool differ(const struct core *core, enum level level)
{
    return core[0].cpu->place[level] != core[-1].cpu->place[level];
}

/* Each line of the drawing shows a NUMA node, or a part of one. Brackets enclose the cores that
 * share an L3 cache. */
static void draw_cores(const struct drawing *d, const struct core *cores, uint32_t count)
{
    int width = 1;

    for (uint32_t last = d->group->ranks[d->group->count - 1]; last >= 10; last /= 10)
        width++;
    for (uint32_t i = 0, column = 0; i < count; i++, column++) {
        const struct core *core = &cores[i];
        bool new_socket = i == 0 || differ(core, LEVEL_SOCKET);
        bool new_node = new_socket || differ(core, LEVEL_NUMA);

        if (i && (new_node || column == CORES_A_LINE))
            buf_puts(d->out, "]\n");
        if (i && differ(core, LEVEL_NUMA))
            draw_gpus(d, core[-1].cpu->numa_id);
        if (new_socket)
            buf_printf(d->out, "  socket %u\n", core->cpu->place[LEVEL_SOCKET]);
        if (new_node)
            buf_printf(d->out, "    numa %-2u [ ", core->cpu->numa_id);
        else if (column == CORES_A_LINE)
            buf_puts(d->out, "            [ ");
        else if (differ(core, LEVEL_L3))
            buf_puts(d->out, "][ ");
        if (new_node || column == CORES_A_LINE)
            column = 0;
        if (core->first_rank == NOBODY)
            buf_printf(d->out, "%*s ", width, ".");
        else
            buf_printf(d->out, "%*ld%c", width, core->first_rank, core->shared ? '+' : ' ');
    }
    if (count) {
        buf_puts(d->out, "]\n");
        draw_gpus(d, cores[count - 1].cpu->numa_id);
    }
}

static bool as_text(struct drawing *d, struct error *err)
{
    uint32_t count = d->host.granted.places[LEVEL_CORE];
    struct core *cores = xcalloc(count, sizeof *cores);
    bool valid = fill_cores(d, cores, err);
    struct affinity own;

    if (valid) {
        draw_cores(d, cores, count);
        draw_gpus(d, NO_NUMA);
    }
    for (uint32_t i = 0; valid && d->host.binding->report && i < d->group->count; i++) {
        struct buf line = {0};

        assign(d, i, &own, err);
        affinity_describe(&d->host, &own, &d->env, &line);
        buf_printf(d->out, "  rank %u ", d->group->ranks[i]);
        text_printable(d->out, buf_span(&line));
        buf_u8(d->out, '\n');
        buf_fini(&line);
    }
    free(cores);
    return valid;
}

static bool as_json(struct drawing *d, struct error *err)
{
    const struct gpus *gpus = &d->host.gpus;
    struct buf text = {0};
    struct affinity own;
    uint32_t i = 0;

    for (; i < d->group->count && assign(d, i, &own, err); i++) {
        json_open(d->out, NULL, '{');
        json_integer(d->out, "rank", d->group->ranks[i]);
        buf_clear(&text);
        if (own.bound)
            cpus_format(&own.cpus, &text);
        json_string(d->out, "cpus", own.bound ? buf_string(&text) : NULL);
        buf_clear(&text);
        if (own.memory.policy)
            memory_describe(&own.memory, &text);
        json_string(d->out, "memory", text.len ? buf_string(&text) : NULL);
        json_string(d->out, "gpus", gpus->count ? env_get(&d->env, gpus->variable) : NULL);
        json_string(d->out, "nic",
                    gpus->count && gpus->v[0].nic ? env_get(&d->env, "MUSTER_NIC") : NULL);
        json_close(d->out, '}');
    }
    buf_fini(&text);
    return i == d->group->count;
}

static void draw_group(const struct plan *plan, const struct group *g, bool json, struct buf *out)
{
    const struct options *o = plan->options;
    const char *root = o->topology ? o->topology : "";
    struct drawing d = {.group = g, .out = out};
    struct cpus allowed;
    struct error err;

    if (json) {
        json_open(out, NULL, '{');
        json_strings(out, "hosts", &g->hosts);
    } else if (g->hosts.count > 1) {
        buf_printf(out, "%s, and %zu more like it:\n", g->hosts.v[0], g->hosts.count - 1);
    } else {
        buf_printf(out, "%s:\n", g->hosts.v[0]);
    }
    strv_add_all(&d.env, o->environment->v);
    job_config_set_variables(&plan->job, o->apps.v, &d.env);
    topology_allowed(root, &allowed);

    /* The real host may differ from this one, so a failure here is only a warning. */
    bool valid =
        host_affinity_init(&d.host, root, &allowed, &o->binding, true, g->count, &d.env, &err);
    if (json)
        json_open(out, "ranks", '[');
    valid = valid && (json ? as_json : as_text)(&d, &err) &&
            host_affinity_check(&d.host, g->pins, &err);
    if (json) {
        json_close(out, ']');
        json_string(out, "warning", valid ? NULL : err.cause);
        json_close(out, '}');
    } else if (!valid) {
        buf_puts(out, "  warning: ");
        text_printable(out, span_of(err.cause));
        buf_u8(out, '\n');
    }
    host_affinity_fini(&d.host);
    strv_fini(&d.env);
}

void draw_hosts(const struct plan *plan, const struct world *w, bool json, struct buf *out)
{
    const struct binding *b = &plan->options->binding;
    struct groups groups = {0};

    if (binding_binds(b) || b->gpus || b->memory || w->npins)
        group_hosts(plan, w, &groups);
    if (json)
        json_open(out, "layouts", '[');
    else if (groups.count)
        buf_printf(out, "the rank on each core (+ for several), if hosts are like %s:\n",
                   plan->options->topology ? "the saved one" : "this one");
    for (size_t i = 0; i < groups.count; i++) {
        draw_group(plan, &groups.v[i], json, out);
        group_fini(&groups.v[i]);
    }
    if (json)
        json_close(out, ']');
    free(groups.v);
}
