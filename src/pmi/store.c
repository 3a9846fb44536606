#include "pmi/store.h"

#include <string.h>

struct value {
    size_t size;
    char bytes[];
};

void value_set(struct table *t, struct span key, struct span value)
{
    struct value *v = xrealloc(NULL, sizeof *v + value.len);

    v->size = value.len;
    if (value.len)
        memcpy(v->bytes, value.ptr, value.len);
    free(table_put(t, key, v));
}

bool value_get(const struct table *t, struct span key, struct span *value)
{
    const struct value *v = table_get(t, key);

    *value = v ? (struct span){v->bytes, v->size} : NO_BYTES;
    return v;
}

/* Claims the lowest host rank (PMIx's node rank) from *NEXT on that no live world uses. PMIx allows
 * 16 bits, so on a host with more ranks than that, the highest number is repeated. */
static uint16_t take_host_rank(struct pmi *pmi, size_t *next)
{
    struct buf *taken = &pmi->host_ranks;

    while (*next < MIN(taken->len, UINT16_MAX) && taken->ptr[*next])
        ++*next;
    if (*next == taken->len)
        buf_u8(taken, true);
    taken->ptr[*next] = true;
    return (uint16_t)*next;
}

struct pmi_world *store_add_world(struct pmi *pmi, const struct world *plan)
{
    struct pmi_world *w = NEW(struct pmi_world);
    struct local_ranks here;
    size_t next = 0;

    world_local_ranks(plan, pmi->host, &here);
    *w = (struct pmi_world){
        .plan = plan, .name = plan->name, .node = here.node, .nranks = here.count};
    w->ranks = xcalloc(here.count, sizeof *w->ranks);
    for (size_t i = 0; i < here.count; i++)
        w->ranks[i] = (struct pmi_rank){.world = w,
                                        .rank = here.v[i].rank,
                                        .app = here.v[i].app,
                                        .local_rank = (uint16_t)i,
                                        .host_rank = take_host_rank(pmi, &next)};
    free(here.v);

    list_append(&pmi->worlds, &w->link);
    table_put(&pmi->by_id, BYTES_OF(plan->id), w);
    table_put(&pmi->by_name, span_of(w->name), w);
    return w;
}

void store_remove_world(struct pmi *pmi, struct pmi_world *w)
{
    list_remove(&pmi->worlds, &w->link);
    table_remove(&pmi->by_id, BYTES_OF(w->plan->id));
    table_remove(&pmi->by_name, span_of(w->name));
    for (struct pmi_rank *r = w->ranks; r < w->ranks + w->nranks; r++) {
        pmi->host_ranks.ptr[r->host_rank] = false;
        buf_fini(&r->puts);
        buf_fini(&r->near);
        buf_fini(&r->far);
        buf_fini(&r->for_peers);
        free(r->askers);
        free(r->locality);
        free(r->cpus);
    }
    table_fini(&w->values, free);
    table_fini(&w->host_values, free);
    table_fini(&w->fetched, free);
    table_fini(&w->fence_uses, free);
    rank_set_fini(&w->dead);
    free(w->ranks);
    free(w);
}

struct pmi_world *store_world(const struct pmi *pmi, uint32_t id)
{
    return table_get(&pmi->by_id, BYTES_OF(id));
}

struct pmi_world *store_world_named(const struct pmi *pmi, struct span name)
{
    return table_get(&pmi->by_name, name);
}

static int compare_rank(const void *key, const void *element)
{
    uint32_t rank = *(const uint32_t *)key, other = ((const struct pmi_rank *)element)->rank;

    return rank < other ? -1 : rank > other;
}

struct pmi_rank *store_local_rank(const struct pmi_world *w, uint32_t rank)
{
    return bsearch(&rank, w->ranks, w->nranks, sizeof *w->ranks, compare_rank);
}

bool store_same_attempt(const struct pmi_world *a, const struct pmi_world *b)
{
    return job_of(a->plan->id) == job_of(b->plan->id) && a->plan->restart == b->plan->restart;
}

const char *store_rank_name(const struct pmi_rank *r)
{
    return rank_name(r->world->plan->index, r->rank);
}

bool store_charge(struct pmi_rank *r, size_t bytes, struct error *err)
{
    enum { BOOKKEEPING = 64 };

    r->charged += bytes + BOOKKEEPING;
    return r->charged <= RANK_DATA_MAX ||
           fail(err, "it put more than the limit of %d MiB", RANK_DATA_MAX >> 20);
}

bool store_blame_request(const struct pmi_client *c, const char *protocol, struct error *err)
{
    return fail_at(err, "%s on %s sent a bad %s request: ", store_rank_name(c->rank),
                   c->pmi->host_name, protocol);
}

void store_fail(const struct pmi_client *c, const struct error *why)
{
    store_send(c->pmi,
               &(struct message){MSG_FAIL, c->rank->world->plan->id, .error = error_text_of(why)});
}

void store_learn_locality(const struct pmi *pmi, struct pmi_world *w)
{
    struct buf locality = {0}, cpus = {0};

    if (w->knows_locality || !pmi->ops->locality)
        return;
    w->knows_locality = true;
    for (uint32_t i = 0; i < w->nranks; i++, buf_clear(&locality), buf_clear(&cpus)) {
        if (pmi->ops->locality(pmi->ctx, w->plan->id, i, &locality, &cpus)) {
            w->ranks[i].locality = xstrdup(buf_string(&locality));
            w->ranks[i].cpus = xformat("hwloc:%s", buf_string(&cpus));
        }
    }
    buf_fini(&locality);
    buf_fini(&cpus);
}

void store_send(const struct pmi *pmi, const struct message *m)
{
    pmi->ops->send(pmi->ctx, m);
}
