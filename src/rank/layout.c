#include "rank/layout.h"

#include <string.h>

static struct domain whole(const struct topology *t)
{
    return (struct domain){t->cpus, t->cpus + t->count};
}

static uint32_t units_in(struct domain d, enum level level)
{
    return d.end[-1].place[level] - d.first->place[level] + 1;
}

/* Returns the Nth unit (core, socket and so on, as LEVEL says) of D. N wraps around. */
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

static enum level cpu_level(const struct binding *b)
{
    return b->hwthreads || b->bind == LEVEL_HWTHREAD ? LEVEL_HWTHREAD : LEVEL_CORE;
}

static uint32_t capacity_of(struct domain d, enum level unit, uint32_t width,
                            const struct binding *b)
{
    return unit > LEVEL_CORE ? units_in(d, cpu_level(b)) : units_in(d, unit) / width;
}

uint32_t layout_capacity(const struct topology *t, const struct binding *b)
{
    return t->count ? capacity_of(whole(t), b->bind ? b->bind : cpu_level(b), MAX(b->width, 1), b)
                    : 0;
}

/* Sizes SLOT as one of RANKS equal shares of D. A share is whole cores if there are enough, and
 * otherwise hardware threads. */
static void divide(struct slot *slot, struct domain d, uint32_t ranks)
{
    slot->unit = ranks <= units_in(d, LEVEL_CORE) ? LEVEL_CORE : LEVEL_HWTHREAD;
    slot->width = MAX(units_in(d, slot->unit) / MAX(ranks, 1), 1);
}

struct place {
    struct domain domain;
    uint32_t room, ranks;
};

/* Lists the places (sockets, caches and so on) that ranks are spread over. Sets *COUNT to their
 * number, and *ROOM to how many slots like LIKE they hold in all. */
static struct place *list_places(const struct slot *like, const struct binding *b, uint32_t *count,
                                 uint32_t *room)
{
    struct domain all = whole(like->topology);
    uint32_t units = units_in(all, b->spread), stride = MIN(MAX(b->stride, 1), units);
    struct place *places = xcalloc(*count = units / stride, sizeof *places);

    *room = 0;
    for (uint32_t i = 0; i < *count; i++) {
        places[i].domain.first = unit_of(all, b->spread, (uint64_t)i * stride).first;
        places[i].domain.end = unit_of(all, b->spread, (uint64_t)i * stride + stride - 1).end;
        places[i].room = capacity_of(places[i].domain, like->unit, like->width, b);
        *room += places[i].room;
    }
    return places;
}

static void put(struct slot *slot, struct place *place)
{
    slot->domain = place->domain;
    slot->turn = place->ranks++;
}

/* Deals one rank to each place in turn, skipping full places while others have room. */
static void spread(const struct binding *b, struct slot *slots, uint32_t count)
{
    uint32_t nplaces, room, at = 0;
    struct place *places = list_places(slots, b, &nplaces, &room);

    /* If the ranks fit only when some of them straddle two places, they are not spread, and keep
     * their consecutive CPUs. */
    if (!b->per_place && room < count &&
        count <= capacity_of(slots->domain, slots->unit, slots->width, b)) {
        free(places);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        while (!b->per_place && i < room && places[at].ranks >= places[at].room)
            at = (at + 1) % nplaces;
        put(&slots[i], &places[at]);
        if (!b->per_place || (i + 1) % b->per_place == 0)
            at = (at + 1) % nplaces;
    }
    for (uint32_t i = 0, place = 0; b->rank_by_place && !b->per_place && place < nplaces; place++) {
        uint32_t ranks = places[place].ranks;

        for (places[place].ranks = 0; ranks; ranks--)
            put(&slots[i++], &places[place]);
    }
    free(places);
}

/* Moves the ranks whose GPUs are attached to the NUMA node NODE onto that node's CPUs. */
static void gather_near(struct domain node, const struct binding *b, struct slot *slots,
                        uint32_t count)
{
    struct place place = {.domain = node};

    for (uint32_t i = 0; i < count; i++)
        if (slots[i].near_numa == node.first->numa_id)
            put(&slots[i], &place);
    for (uint32_t i = 0; b->divide && i < count; i++)
        if (slots[i].near_numa == node.first->numa_id)
            divide(&slots[i], node, place.ranks);
}

void layout_deal(const struct topology *t, const struct binding *b, struct slot *slots,
                 uint32_t count)
{
    struct domain all = whole(t);

    for (uint32_t i = 0; i < count; i++) {
        slots[i] = (struct slot){.near_numa = slots[i].near_numa,
                                 .topology = t,
                                 .domain = all,
                                 .unit = b->bind,
                                 .turn = i,
                                 .width = MAX(b->width, 1)};
        if (b->divide)
            divide(&slots[i], all, count);
    }
    if (count == 0 || b->by_number)
        return;
    /* Ranks that are mapped and bound at the same level, and take several units each, are not
     * spread. They keep their consecutive units. */
    if (b->spread && (b->spread != b->bind || b->per_place || b->stride || slots->width == 1))
        spread(b, slots, count);
    for (uint32_t node = 0; b->gpus && node < t->places[LEVEL_NUMA]; node++)
        gather_near(unit_of(all, LEVEL_NUMA, node), b, slots, count);
}

static void take_by_number(const struct slot *slot, struct cpus *set)
{
    uint32_t total = (uint32_t)slot->topology->count;
    uint32_t first = (uint32_t)((uint64_t)slot->turn * slot->width % total);
    struct cpus all = {0};

    add_domain(&all, whole(slot->topology));
    for (uint32_t id = 0, index = 0; index < total; id++)
        if (cpus_has(&all, id) && (index++ + total - first) % total < slot->width)
            cpus_add(set, id);
}

void layout_cpus(const struct slot *slot, const struct binding *b, struct cpus *set)
{
    *set = (struct cpus){0};
    if (b->by_number) {
        take_by_number(slot, set);
        return;
    }
    for (uint32_t i = 0; i < MIN(slot->width, units_in(slot->domain, slot->unit)); i++) {
        struct domain part =
            unit_of(slot->domain, slot->unit, (uint64_t)slot->turn * slot->width + i);

        /* The unit may be wider than the domain, as when ranks map by core and bind to a socket. */
        add_domain(set, unit_of(whole(slot->topology), slot->unit, part.first->place[slot->unit]));
    }
}

static bool add_logical(struct domain d, enum level unit, struct span range, struct cpus *set,
                        const char *list, struct error *err)
{
    struct cpus wanted;

    if (span_is(range, "*")) {
        add_domain(set, d);
        return true;
    }
    if (!cpus_parse(range, &wanted))
        return false;
    for (uint32_t core = 0; core < MAX_CPUS; core++) {
        if (!cpus_has(&wanted, core))
            continue;
        if (core >= units_in(d, unit))
            return fail(err, "%s names core %u, and there are %u", list, core, units_in(d, unit));
        add_domain(set, unit_of(d, unit, core));
    }
    return true;
}

bool layout_logical_cpus(const struct topology *t, const struct binding *b, const char *list,
                         struct cpus *set, struct error *err)
{
    enum level unit = b->hwthreads ? LEVEL_HWTHREAD : LEVEL_CORE;
    struct domain d = whole(t);
    uint32_t socket;

    *set = (struct cpus){0};
    fail(err, "%s is not a list of cores, such as 0-3 or 1:0-1", list);
    for (struct span rest = span_of(list); rest.len;) {
        struct span range = span_take(&rest, strcspn(rest.ptr, ",;"));

        span_take(&rest, 1);
        if (span_has(range, ':')) {
            if (!span_u32(span_cut(&range, ':'), t->places[LEVEL_SOCKET] - 1, &socket))
                return fail(err, "%s names a socket that is not there", list);
            d = unit_of(whole(t), LEVEL_SOCKET, socket);
        }
        if (!add_logical(d, unit, range, set, list, err))
            return false;
    }
    return cpus_count(set);
}
