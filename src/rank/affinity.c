#include "rank/affinity.h"

#include "base/env.h"
#include "base/text.h"

/* A run of the topology's CPUs. */
struct domain {
    const struct cpu *first, *end;
};

static bool narrow(const char *list, const struct cpus *allowed, struct cpus *out,
                   struct error *err)
{
    struct buf ours = {0};

    if (!cpus_parse(span_of(list), out))
        return fail(err, "'%s' is not a list of CPUs, such as 0-3,8", list);
    CPU_AND_S(sizeof *out, out->words, out->words, allowed->words);
    if (cpus_count(out))
        return true;
    cpus_format(allowed, &ours);
    fail(err, "none of the CPUs %s is among those granted, %s", list, buf_string(&ours));
    buf_fini(&ours);
    return false;
}

bool host_affinity_init(struct host_affinity *s, const char *root, const struct cpus *allowed,
                        const struct binding *b, bool pinned, uint32_t ranks,
                        const struct strv *env, struct error *err)
{
    struct cpus usable = *allowed;

    *s = (struct host_affinity){.binding = b, .ranks = ranks};
    if (b->cpu_set && !narrow(b->cpu_set, allowed, &usable, err))
        return false;
    if (b->bind || b->cpu_set || b->lists.count || pinned)
        topology_read(&s->topology, root, &usable);
    if (b->gpus)
        gpus_find(&s->gpus, root, env);
    if ((uint64_t)b->gpus * ranks <= s->gpus.count)
        return true;

    const char *list = s->gpus.variable && env_get(env, s->gpus.variable) ? s->gpus.variable : NULL;
    fail(err, "too few GPUs: %u rank%s would need %u each, and %s has %zu", ranks, plural(ranks),
         b->gpus, list ? list : "the host", s->gpus.count);
    return hint(err, "lower --gpus-per-rank or --ppn");
}

void host_affinity_fini(struct host_affinity *s)
{
    topology_fini(&s->topology);
    gpus_fini(&s->gpus);
}

static struct domain whole(const struct topology *t)
{
    return (struct domain){t->cpus, t->cpus + t->count};
}

static uint32_t units_in(struct domain d, enum level level)
{
    return d.end[-1].place[level] - d.first->place[level] + 1;
}

/* The Nth core, socket or whatever of D, going round if there are fewer. */
static struct domain unit_of(struct domain d, enum level level, uint64_t n)
{
    uint32_t place = d.first->place[level] + (uint32_t)(n % units_in(d, level));

    while (d.first->place[level] != place)
        d.first++;
    while (d.end[-1].place[level] != place)
        d.end--;
    return d;
}

static void add_domain(struct cpus *set, struct domain d)
{
    for (const struct cpu *cpu = d.first; cpu < d.end; cpu++)
        cpus_add(set, cpu->id);
}

static bool place_by_pin(const struct host_affinity *s, const char *pin, struct cpus *set,
                         struct error *err)
{
    enum level unit = s->binding->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE;
    struct domain d = whole(&s->topology);
    struct span list = span_of(pin);
    struct cpus wanted;
    uint32_t socket;

    if (span_has(list, ':')) {
        if (!span_u32(span_cut(&list, ':'), units_in(d, LEVEL_SOCKET) - 1, &socket))
            return fail(err, "slot=%s names a socket that is not there", pin);
        d = unit_of(d, LEVEL_SOCKET, socket);
    }
    if (span_is(list, "*")) {
        add_domain(set, d);
        return true;
    }
    if (!cpus_parse(list, &wanted))
        return fail(err, "slot=%s is not a list of cores, such as 0-3 or 1:0-1", pin);
    for (uint32_t core = 0; core < MAX_CPUS; core++) {
        if (!cpus_has(&wanted, core))
            continue;
        if (core >= units_in(d, unit))
            return fail(err, "slot=%s names core %u, and there are %u", pin, core,
                        units_in(d, unit));
        add_domain(set, unit_of(d, unit, core));
    }
    return true;
}

static uint32_t numa_of_gpu(const struct host_affinity *s, uint32_t local_rank)
{
    return s->binding->gpus ? s->gpus.v[(size_t)local_rank * s->binding->gpus].numa_id : NO_NUMA;
}

/* The CPUs next to the rank's GPU, and its turn among the ranks that share them. */
static bool near_gpu(const struct host_affinity *s, uint32_t local_rank, struct domain *d,
                     uint32_t *turn)
{
    uint32_t numa_id = numa_of_gpu(s, local_rank);

    for (const struct cpu *cpu = d->first; cpu < d->end; cpu++) {
        if (cpu->numa_id != numa_id)
            continue;
        *d = unit_of(*d, LEVEL_NUMA, cpu->place[LEVEL_NUMA]);
        *turn = 0;
        for (uint32_t other = 0; other < local_rank; other++)
            *turn += numa_of_gpu(s, other) == numa_id;
        return true;
    }
    return false;
}

static void spread(const struct host_affinity *s, uint32_t local_rank, struct domain *d,
                   uint32_t *turn)
{
    const struct binding *b = s->binding;
    uint32_t places = units_in(*d, b->spread), together = b->per_place;

    if (!together)
        together = b->rank_by_place ? (s->ranks + places - 1) / places : 1;
    *d = unit_of(*d, b->spread, local_rank / together);
    *turn = local_rank / together / places * together + local_rank % together;
}

static void place_by_level(const struct host_affinity *s, uint32_t local_rank, struct cpus *set)
{
    const struct binding *b = s->binding;
    struct domain all = whole(&s->topology), d = all;
    uint32_t turn = local_rank, width = MAX(b->width, 1);

    /* Mapped and bound by the same thing, ranks of any width simply lie side by side. */
    if (!near_gpu(s, local_rank, &d, &turn) && b->spread && (b->spread != b->bind || b->per_place))
        spread(s, local_rank, &d, &turn);
    for (uint32_t i = 0; i < MIN(width, units_in(d, b->bind)); i++) {
        struct domain unit = unit_of(d, b->bind, (uint64_t)turn * width + i);

        add_domain(set, unit_of(all, b->bind, unit.first->place[b->bind]));
    }
}

static void name_gpus(const struct host_affinity *s, uint32_t local_rank, struct strv *env)
{
    const struct gpu *own = &s->gpus.v[(size_t)local_rank * s->binding->gpus];
    struct buf list = {0};

    for (uint32_t i = 0; i < s->binding->gpus; i++)
        buf_printf(&list, "%s%s", i ? "," : "", own[i].name);
    env_set(env, s->gpus.variable, buf_string(&list));
    if (s->gpus.by_pci_order)
        env_default(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    buf_fini(&list);
}

bool affinity_assign(const struct host_affinity *s, uint32_t local_rank, const char *pin,
                     struct affinity *own, struct strv *env, struct error *err)
{
    const struct binding *b = s->binding;

    if (b->gpus)
        name_gpus(s, local_rank, env);
    own->bound = pin || b->lists.count || b->bind || b->cpu_set;
    if (!own->bound)
        return true;

    own->cpus = (struct cpus){0};
    if (pin)
        return place_by_pin(s, pin, &own->cpus, err);
    if (b->bind && !b->lists.count) {
        place_by_level(s, local_rank, &own->cpus);
        return true;
    }
    add_domain(&own->cpus, whole(&s->topology));

    struct cpus usable = own->cpus;
    return !b->lists.count ||
           narrow(b->lists.v[local_rank % b->lists.count], &usable, &own->cpus, err);
}

void affinity_describe(const struct host_affinity *s, const struct affinity *own,
                       const struct strv *env, struct buf *out)
{
    if (own->bound) {
        buf_printf(out, "is bound to CPU%s ", plural(cpus_count(&own->cpus)));
        cpus_format(&own->cpus, out);
    } else {
        buf_puts(out, "is not bound");
    }
    if (s->binding->gpus)
        buf_printf(out, ", with GPU%s %s", plural(s->binding->gpus),
                   env_get(env, s->gpus.variable));
}
