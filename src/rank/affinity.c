#include "rank/affinity.h"

#include "base/env.h"
#include "base/text.h"
#include "rank/nics.h"

static void cpus_of(const struct topology *t, struct cpus *set)
{
    *set = (struct cpus){0};
    for (size_t i = 0; i < t->count; i++)
        cpus_add(set, t->cpus[i].id);
}

/* Sets OUT to the CPUs of T that LIST names. The binding says whether LIST has logical core numbers
 * or the kernel's CPU numbers. */
static bool select_cpus(const struct topology *t, const struct binding *b, const char *list,
                        struct cpus *out, struct error *err)
{
    struct buf ours = {0};
    struct cpus allowed;

    if (b->logical && layout_logical_cpus(t, b, list, out, err))
        return true;
    /* If logical numbers were only a guess, LIST is tried again as the kernel's numbers. */
    if (b->logical && !b->meant_logical)
        return false;
    if (!cpus_parse(span_of(list), out))
        return fail(err, "'%s' is not a list of CPUs, such as 0-3,8", list);
    cpus_of(t, &allowed);
    CPU_AND_S(sizeof *out, out->words, out->words, allowed.words);
    if (cpus_count(out))
        return true;
    cpus_format(&allowed, &ours);
    fail(err, "none of the CPUs %s is among those granted, %s", list, buf_string(&ours));
    buf_fini(&ours);
    return false;
}

static bool read_cpus(struct host_affinity *s, const char *root, const struct cpus *allowed,
                      struct error *err)
{
    const struct binding *b = s->binding;
    struct cpus usable = *allowed, excluded = {0};

    topology_read(&s->granted, root, allowed);
    if (b->cpu_set && !select_cpus(&s->granted, b, b->cpu_set, &usable, err))
        return false;
    if (b->cpu_exclude && !cpus_parse(span_of(b->cpu_exclude), &excluded))
        return fail(err, "'%s' is not a list of CPUs, such as 0-3,8", b->cpu_exclude);
    cpus_remove_all(&usable, &excluded);
    topology_restrict(&s->topology, &s->granted, &usable);
    return s->topology.count || fail(err, "every CPU is excluded");
}

static bool find_gpus(struct host_affinity *s, const char *root, const struct strv *env,
                      struct error *err)
{
    uint32_t each = s->binding->gpus, sharers = s->binding->gpu_sharers;

    gpus_find(&s->gpus, root, env);
    nics_match(&s->gpus, root);
    if ((uint64_t)each * s->ranks <= s->gpus.count * MAX(sharers, 1))
        return true;

    const char *list = s->gpus.variable && env_get(env, s->gpus.variable) ? s->gpus.variable : NULL;
    fail(err, "too few GPUs: %u rank%s would need %s%u each, and %s has %zu%s", s->ranks,
         plural(s->ranks), sharers ? "1/" : "", sharers ? sharers : each, list ? list : "the host",
         s->gpus.count, list ? "" : " that muster can open");
    return hint(err, "lower --gpus-per-rank or --ppn");
}

size_t affinity_first_gpu(const struct host_affinity *s, uint32_t local_rank)
{
    return s->shared_gpus ? s->shared_gpus[local_rank] : (size_t)local_rank * s->binding->gpus;
}

/* Spreads the ranks so that the GPUs end up with loads as even as possible, and gives neighbouring
 * ranks the same GPU. TAKEN may be NULL. False if a GPU gets more ranks than it should. */
static bool share_gpus(struct host_affinity *s, const struct taken *taken)
{
    struct load {
        uint32_t all, own;
    } *loads = xcalloc(s->gpus.count, sizeof *loads);
    bool fits = true;

    for (size_t i = 0; taken && i < s->gpus.count; i++) {
        const uint32_t *users = table_get(&taken->gpus, span_of(s->gpus.v[i].name));

        loads[i].all = users ? *users : 0;
    }
    for (uint32_t rank = 0; rank < s->ranks; rank++) {
        struct load *least = loads;

        for (struct load *each = loads; each < loads + s->gpus.count; each++)
            least = each->all < least->all ? each : least;
        least->own++;
        fits &= ++least->all <= s->binding->gpu_sharers;
    }
    s->shared_gpus = xrealloc(s->shared_gpus, s->ranks * sizeof *s->shared_gpus);
    for (uint32_t i = 0, rank = 0; i < s->gpus.count; i++)
        while (loads[i].own--)
            s->shared_gpus[rank++] = i;
    free(loads);
    return fits;
}

static const struct gpu *gpus_of(const struct host_affinity *s, uint32_t local_rank)
{
    return &s->gpus.v[affinity_first_gpu(s, local_rank)];
}

/* Gives each rank its slot. The first ON_FREE ranks get CPUs that no other world uses. */
static void deal(struct host_affinity *s, uint32_t on_free)
{
    const struct binding *b = s->binding;

    if (!b->bind || (b->if_they_fit && s->ranks > layout_capacity(&s->topology, b)))
        return;
    if (!s->slots)
        s->slots = xcalloc(s->ranks, sizeof *s->slots);
    for (uint32_t i = 0; i < s->ranks; i++)
        s->slots[i].near_numa = b->gpus ? gpus_of(s, i)->numa_id : NO_NUMA;
    if (on_free)
        layout_deal(&s->free, b, s->slots, on_free);
    layout_deal(&s->topology, b, s->slots + on_free, s->ranks - on_free);
}

bool host_affinity_init(struct host_affinity *s, const char *root, const struct cpus *allowed,
                        const struct binding *b, bool pinned, uint32_t ranks,
                        const struct strv *env, struct error *err)
{
    *s = (struct host_affinity){.binding = b, .ranks = ranks};
    if (((binding_binds(b) || b->memory || pinned) && !read_cpus(s, root, allowed, err)) ||
        (b->gpus && !find_gpus(s, root, env, err)))
        return false;
    if (b->gpus && b->gpu_sharers)
        share_gpus(s, NULL);
    deal(s, 0);
    return true;
}

void host_affinity_fini(struct host_affinity *s)
{
    topology_fini(&s->granted);
    topology_fini(&s->topology);
    topology_fini(&s->free);
    free(s->slots);
    s->slots = NULL;
    free(s->shared_gpus);
    s->shared_gpus = NULL;
    gpus_fini(&s->gpus);
}

bool host_affinity_holds_any(const struct host_affinity *s)
{
    return s->topology.count || s->gpus.count;
}

/* Moves the GPUs that are not in TAKEN to the front, in order, and returns their number. */
static size_t put_free_gpus_first(struct gpus *gpus, const struct table *taken)
{
    size_t nfree = 0;

    for (size_t i = 0; i < gpus->count; i++) {
        struct gpu gpu = gpus->v[i];

        if (table_get(taken, span_of(gpu.name)))
            continue;
        for (size_t j = i; j > nfree; j--)
            gpus->v[j] = gpus->v[j - 1];
        gpus->v[nfree++] = gpu;
    }
    return nfree;
}

bool host_affinity_avoid(struct host_affinity *s, const struct taken *taken)
{
    const struct binding *b = s->binding;
    const struct cpu *end = s->topology.cpus + s->topology.count;
    enum level unit = b->bind == LEVEL_HWTHREAD ? LEVEL_HWTHREAD : LEVEL_CORE;
    struct cpus busy_units = {0}, free_cpus = {0};
    bool gpus_free =
        s->shared_gpus ? share_gpus(s, taken)
                       : put_free_gpus_first(&s->gpus, &taken->gpus) >= (size_t)b->gpus * s->ranks;

    s->first_list = taken->ranks;
    if (!s->slots)
        return gpus_free && (!b->lists.count || taken->ranks + s->ranks <= b->lists.count);
    for (const struct cpu *cpu = s->topology.cpus; cpu < end; cpu++)
        if (cpus_has(&taken->cpus, cpu->id))
            cpus_add(&busy_units, cpu->place[unit]);
    for (const struct cpu *cpu = s->topology.cpus; cpu < end; cpu++)
        if (!cpus_has(&busy_units, cpu->place[unit]))
            cpus_add(&free_cpus, cpu->id);
    topology_fini(&s->free);
    topology_restrict(&s->free, &s->topology, &free_cpus);

    uint32_t on_free = MIN(layout_capacity(&s->free, b), s->ranks);
    deal(s, on_free);
    return gpus_free && on_free == s->ranks;
}

void taken_add(struct taken *taken, const struct host_affinity *s, uint32_t local_rank,
               const char *pin)
{
    struct affinity own;

    if (!affinity_assign(s, local_rank, pin, &own, NULL, &(struct error){0}))
        return;
    if (own.bound)
        CPU_OR_S(sizeof own.cpus, taken->cpus.words, taken->cpus.words, own.cpus.words);
    for (uint32_t i = 0; i < s->binding->gpus; i++) {
        struct span name = span_of(gpus_of(s, local_rank)[i].name);
        uint32_t *users = table_get(&taken->gpus, name);

        if (!users)
            table_put(&taken->gpus, name, users = NEW(uint32_t));
        ++*users;
    }
    taken->ranks++;
}

void taken_fini(struct taken *taken)
{
    table_fini(&taken->gpus, free);
}

static void name_gpus(const struct host_affinity *s, uint32_t local_rank, struct strv *env)
{
    const struct gpu *own = gpus_of(s, local_rank);
    struct buf list = {0};

    for (uint32_t i = 0; i < s->binding->gpus; i++)
        buf_printf(&list, "%s%s", i ? "," : "", own[i].name);
    env_set(env, s->gpus.variable, buf_string(&list));
    if (s->gpus.order_variable)
        env_default(env, s->gpus.order_variable, s->gpus.order_value);
    if (own->nic)
        env_set(env, "MUSTER_NIC", own->nic);
    buf_fini(&list);
}

static bool choose_cpus(const struct host_affinity *s, uint32_t local_rank, const char *pin,
                        struct cpus *set, struct error *err)
{
    const struct binding *b = s->binding;

    if (pin)
        return layout_logical_cpus(&s->topology, b, pin, set, err) || fail_at(err, "slot=");
    if (b->lists.count)
        return select_cpus(b->logical ? &s->granted : &s->topology, b,
                           b->lists.v[(s->first_list + local_rank) % b->lists.count], set, err);
    if (s->slots)
        layout_cpus(&s->slots[local_rank], b, set);
    else
        cpus_of(&s->topology, set);
    return true;
}

bool affinity_assign(const struct host_affinity *s, uint32_t local_rank, const char *pin,
                     struct affinity *own, struct strv *env, struct error *err)
{
    const struct binding *b = s->binding;

    if (b->gpus && env)
        name_gpus(s, local_rank, env);
    own->bound = pin || s->slots || b->lists.count || b->cpu_set || b->cpu_exclude;
    own->memory.policy = MEMORY_INHERITED;
    if (!own->bound && !b->memory)
        return true;
    return choose_cpus(s, local_rank, pin, &own->cpus, err) &&
           memory_choose(&own->memory, b, s->first_list + local_rank, &s->granted, &own->cpus, err);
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
    if (s->binding->gpus && s->gpus.v[0].nic)
        buf_printf(out, " near %s", env_get(env, "MUSTER_NIC"));
    if (own->memory.policy) {
        buf_puts(out, "; memory: ");
        memory_describe(&own->memory, out);
    }
}

/* Sets UNITS to the cores or hardware threads, as UNIT says, that hold a CPU of SET. Returns their
 * number. */
static uint32_t units_of(const struct topology *t, const struct cpus *set, enum level unit,
                         struct cpus *units)
{
    *units = (struct cpus){0};
    for (const struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
        if (cpus_has(set, cpu->id))
            cpus_add(units, cpu->place[unit]);
    return cpus_count(units);
}

static bool cpu_set_is_as_meant(const struct host_affinity *s, struct error *why)
{
    const struct binding *b = s->binding;
    struct cpus ours, theirs;

    if (!b->meant_logical || !b->cpu_set ||
        !layout_logical_cpus(&s->granted, b, b->cpu_set, &theirs, why))
        return true;
    cpus_of(&s->topology, &ours);
    return CPU_EQUAL_S(sizeof ours, ours.words, theirs.words) ||
           fail(why,
                "the CPU set %s names the kernel's CPUs, and under Open MPI other ones, by their "
                "cores; --dialect openmpi does as it does, and --dialect none keeps these",
                b->cpu_set);
}

/* To find overloaded CPUs, each rank's need is spread evenly over the cores that it is bound to. So
 * ranks may share a socket without a warning if the socket has a core for each rank. */
bool host_affinity_check(const struct host_affinity *s, const char *const *pins, struct error *why)
{
    const struct binding *b = s->binding;
    const struct topology *t = &s->granted;

    if (!cpu_set_is_as_meant(s, why))
        return false;
    if (b->may_overload || (!s->slots && !b->lists.count && !pins))
        return true;

    bool threads = b->hwthreads || (s->slots ? s->slots->unit == LEVEL_HWTHREAD : !pins);
    enum level unit = threads ? LEVEL_HWTHREAD : LEVEL_CORE;
    uint32_t need = s->slots && b->bind <= LEVEL_CORE ? MAX(b->width, 1) : 1;
    double *load = xcalloc(t->places[unit], sizeof *load);
    struct cpus units, overloaded = {0};
    struct buf list = {0};
    struct affinity own;
    bool suffices = true;

    for (uint32_t i = 0; suffices && i < s->ranks; i++) {
        if (!affinity_assign(s, i, pins ? pins[i] : NULL, &own, NULL, why) || !own.bound)
            continue;

        uint32_t count = units_of(t, &own.cpus, unit, &units);
        if (count < need && !pins)
            suffices = fail(why, "each rank asks for %u %ss, and one gets only %u", need,
                            threads ? "CPU" : "core", count);
        for (uint32_t place = 0; place < t->places[unit]; place++)
            load[place] += cpus_has(&units, place) ? (double)MIN(need, count) / count : 0;
    }
    for (const struct cpu *cpu = t->cpus; cpu < t->cpus + t->count; cpu++)
        if (load[cpu->place[unit]] > 1.001)
            cpus_add(&overloaded, cpu->id);
    cpus_format(&overloaded, &list);
    if (suffices && list.len)
        suffices = fail(why, "several ranks are bound onto CPU%s %s, and will slow each other",
                        plural(cpus_count(&overloaded)), buf_string(&list));
    buf_fini(&list);
    free(load);
    return suffices;
}
