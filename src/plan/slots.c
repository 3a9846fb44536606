#include "plan/slots.h"

#include <string.h>

#include "base/log.h"

static uint32_t slots_by_cores(const struct binding *b, const struct host_info *info)
{
    return MAX(info->cpus / (b->bind > LEVEL_CORE ? 1 : MAX(b->width, 1)), 1);
}

/* Lists the hosts in the order in which the user wrote them, as Hydra and the launchers derived
 * from it do. With MERGE, consecutive entries for one host become one entry. If CORES is not NULL,
 * a name with no count gets a slot for each core instead of one slot. */
static void order_as_written(const struct plan *plan, const struct host_info *cores, bool merge,
                             struct host_order *order)
{
    const struct options *o = plan->options;
    const struct hosts *written = &plan->written;

    *order = (struct host_order){0};
    for (const struct mention *m = written->order; m && m < written->order + written->mentions;
         m++) {
        uint32_t host = hosts_find(&plan->hosts, written->v[m->host].name);
        struct mention *last = order->count ? &order->v[order->count - 1] : NULL;

        if (host == NO_HOST) /* -nolocal has removed the host */
            continue;
        if (!merge || !last || last->host != host)
            (last = PUSH(order->v, order->count))->host = host;
        if (merge && o->mapping.per_host)
            last->slots = o->mapping.per_host;
        else if (merge && m->bare && o->default_slots)
            last->slots = o->default_slots;
        else if (m->bare && cores)
            last->slots = slots_by_cores(&o->binding, &cores[host]);
        else
            last->slots = MIN(last->slots + (merge ? m->slots : 1), MAX_RANKS);
    }
}

static bool is_machinefile(const struct options *o)
{
    const struct origin *file = options_origin(o, "--hostfile");

    return o->hostfile && file && strstr(file->source, "machine");
}

void slots_settle(struct plan *plan, const struct host_info *info, struct host_order *order)
{
    const struct mapping *m = &plan->options->mapping;
    const struct binding *b = &plan->job.binding;
    bool by_cores = m->dialect == DIALECT_INTEL && !is_machinefile(plan->options) && !m->sequential;

    *order = (struct host_order){0};
    for (size_t i = 0; i < plan->hosts.count; i++) {
        struct host *host = &plan->hosts.v[i];

        host->turn = b->spread ? info[i].places[b->spread] : 1;
        if (b->per_place)
            host->slots = (uint32_t)MIN((uint64_t)b->per_place * MAX(host->turn, 1), MAX_RANKS);
        else if (host->per_core)
            host->slots = m->dialect == DIALECT_HYDRA ? 1 : slots_by_cores(b, &info[i]);
    }
    if (m->sequential || (m->dialect >= DIALECT_HYDRA && !b->per_place))
        order_as_written(plan, by_cores ? info : NULL, !m->sequential, order);
    for (size_t i = 0; i < order->count; i++)
        plan->hosts.v[order->v[i].host].slots = 0;
    for (size_t i = 0; i < order->count; i++) {
        struct host *host = &plan->hosts.v[order->v[i].host];

        host->slots = MIN(host->slots + order->v[i].slots, MAX_RANKS);
        host->per_core = by_cores && host->bare && !m->per_host;
    }
}

void slots_fit_cpus(struct plan *plan, const struct host_info *info, uint32_t ranks)
{
    const struct mapping *m = &plan->options->mapping;
    const struct binding *b = &plan->job.binding;
    uint64_t room = 0;

    if (!m->needs_cpus || !b->bind || m->per_host || b->per_place)
        return;
    for (size_t i = 0; i < plan->hosts.count; i++)
        room += MIN(plan->hosts.v[i].slots, slots_by_cores(b, &info[i]));
    for (size_t i = 0; ranks && ranks <= room && i < plan->hosts.count; i++)
        plan->hosts.v[i].slots = MIN(plan->hosts.v[i].slots, slots_by_cores(b, &info[i]));
}

/* Deals W's ranks by ORDER, repeating it as needed. Returns the first rank that would land on
 * another host than it has in W, and sets *HOST to that other host. Returns NO_RANK if all
 * agree. */
static uint32_t first_difference(const struct world *w, const struct host_order *order,
                                 uint32_t *host)
{
    size_t at = 0;

    for (uint32_t rank = 0, used = 0; rank < w->size; rank++, used++) {
        if (used == order->v[at].slots) {
            at = (at + 1) % order->count;
            used = 0;
        }
        if ((*host = order->v[at].host) != placement_host_of(&w->placement, rank))
            return rank;
    }
    return NO_RANK;
}

void slots_compare_with_hydra(const struct plan *plan, const struct world *w, bool counted)
{
    const struct options *o = plan->options;
    struct host_order order;
    uint64_t size = 0;
    uint32_t host;

    if (o->family != DIALECT_HYDRA || o->rankmap || o->rankfile || o->mapping.sequential ||
        o->binding.per_place)
        return;
    order_as_written(plan, NULL, true, &order);
    for (size_t i = 0; i < order.count; i++)
        size += order.v[i].slots;

    uint32_t rank = order.count ? first_difference(w, &order, &host) : NO_RANK;
    if (order.count && !counted && w->apps.count == 1 && size != w->size)
        notice("this line starts %u ranks, and under Hydra %llu; --dialect hydra does as it does",
               w->size, (unsigned long long)size);
    else if (rank != NO_RANK)
        notice("rank %u goes to %s, and under Hydra to %s; --dialect hydra does as it does", rank,
               plan->hosts.v[placement_host_of(&w->placement, rank)].name,
               plan->hosts.v[host].name);
    free(order.v);
}
