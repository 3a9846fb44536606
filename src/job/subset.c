#include "job/subset.h"

#include "placement/host_set.h"
#include "plan/place.h"

struct subset {
    uint32_t *numbers; /* each host's number in the whole plan */
    size_t count;
    bool is_whole;
    struct plan plan;
    struct host_info *info;
};

/* Whether the request assigns ranks to hosts by name, and each named host will always have a spare
 * to stand in for it. */
static bool has_named_places(const struct options *o)
{
    return !o->elastic && !o->join &&
           (o->rankfile || o->apps.count > 1 || o->mapping.sequential ||
            o->mapping.dialect >= DIALECT_HYDRA);
}

/* With BY_PLACE, a spare goes by the name of the host whose place it has taken. */
static void subset_init(struct subset *s, const struct job_context *job, bool by_place)
{
    struct error ignored; /* each name was accepted when it entered the plan */

    s->is_whole = s->count == job->plan->hosts.count;
    for (size_t i = 0; i < s->count; i++)
        s->is_whole &= s->numbers[i] == i;
    if (s->is_whole)
        return;
    s->plan = *job->plan;
    s->plan.hosts = (struct hosts){0};
    if (!by_place)
        s->plan.written = (struct hosts){0};
    s->info = xcalloc(s->count, sizeof *s->info);
    for (size_t i = 0; i < s->count; i++) {
        struct host host = job->plan->hosts.v[s->numbers[i]];

        if (by_place)
            host.name = job->plan->hosts.v[i].name;
        hosts_add(&s->plan.hosts, &host, &ignored);
        s->info[i] = job->info[s->numbers[i]];
    }
}

static struct world *subset_finish(struct subset *s, struct world *w)
{
    for (struct world *each = w; each && !s->is_whole; each = each->helpers)
        placement_renumber(&each->placement, s->numbers);
    hosts_fini(&s->plan.hosts);
    free(s->info);
    free(s->numbers);
    return w;
}

struct world *subset_place_first(struct job_context *job, struct error *err)
{
    struct subset s = {0};

    if (!job->active)
        return place_first_world(job->plan, job->info, err);
    for (size_t i = 0; i < job->nactive; i++)
        *PUSH(s.numbers, s.count) = job->active[i];
    subset_init(&s, job, has_named_places(job->plan->options));
    if (s.is_whole)
        return subset_finish(&s, place_first_world(job->plan, job->info, err));

    struct world *w = place_first_world(&s.plan, s.info, err);
    for (size_t i = 0; i < s.count; i++)
        job->plan->hosts.v[s.numbers[i]].slots = s.plan.hosts.v[i].slots;
    return subset_finish(&s, w);
}

/* Appends the job's other hosts. A spare with one slot for each core has not had its slots counted
 * yet, so that is done here. */
static void add_spares(struct subset *s, struct job_context *job)
{
    struct host_cursor at = host_set_all(buf_span(&job->hosts));
    bool *taken = xcalloc(job->plan->hosts.count, sizeof *taken);

    for (size_t i = 0; i < s->count; i++)
        taken[s->numbers[i]] = true;
    for (uint32_t number; host_set_next(&at, &number);) {
        struct host *host = &job->plan->hosts.v[number];

        if (taken[number])
            continue;
        if (job->active && host->per_core)
            host->slots = job->info[number].cpus;
        *PUSH(s->numbers, s->count) = number;
    }
    free(taken);
}

struct world *subset_place_spawned(struct job_context *job, const struct rank_table *ranks,
                                   const struct world *parent, struct apps *apps, struct error *err)
{
    struct subset s = {0};

    for (size_t i = 0; job->active && i < job->nactive; i++)
        if (host_set_has(buf_span(&job->hosts), job->active[i]))
            *PUSH(s.numbers, s.count) = job->active[i];
    add_spares(&s, job);
    subset_init(&s, job, false);

    uint32_t *busy = xcalloc(s.count, sizeof *busy);
    for (size_t i = 0; i < s.count; i++)
        busy[i] = rank_table_busy(ranks, s.numbers[i]);

    struct world *w =
        place_spawned_world(s.is_whole ? job->plan : &s.plan, s.is_whole ? job->info : s.info, busy,
                            parent, parent->index + 1, apps, err);
    free(busy);
    return subset_finish(&s, w);
}
