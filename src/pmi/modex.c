#include "pmi/modex.h"

#include "pmi/kvs.h"

static void encode_record(const struct pmi *pmi, const struct pmi_rank *r, struct buf *out)
{
    buf_text(out, pmi->host_name);
    buf_u32(out, pmi->host);
    buf_add(out, buf_span(&r->far));
}

/* Once other hosts hold a rank's record, any fence resends the record if it has changed. */
void modex_gather(const struct pmi *pmi, struct pmi_rank *r, uint64_t members, bool collect)
{
    struct rank_key key = kvs_record_key(r->rank);
    struct buf record = {0};

    if (!r->committed || !((collect && members <= COLLECT_MAX) || (r->gathered && r->changed)))
        return;
    encode_record(pmi, r, &record);
    kvs_add_entry(&r->puts, r->world->plan->id, BYTES_OF(key), buf_span(&record));
    buf_fini(&record);
    r->gathered = true;
    r->changed = false;
}

/* Answers the ranks and hosts that wait for R's record, once R has committed or has exited. */
static void answer_askers(struct pmi *pmi, struct pmi_rank *r)
{
    uint32_t world = r->world->plan->id;
    struct buf record = {0};

    if (r->committed && r->naskers)
        encode_record(pmi, r, &record);
    for (size_t i = 0; i < r->naskers; i++)
        store_send(pmi, &(struct message){MSG_FETCHED, world, r->askers[i],
                                          .fetched = {r->rank, buf_span(&record)}});
    buf_fini(&record);
    free(r->askers);
    r->askers = NULL;
    r->naskers = 0;
    pending_resume(pmi, (struct pmi_event){EVENT_RECORD, world, BYTES_OF(r->rank)}, NO_BYTES);
}

static void keep(struct buf *kept, struct span bytes, bool adds)
{
    if (bytes.len && !adds)
        buf_clear(kept);
    buf_add(kept, bytes);
}

void modex_commit(struct pmi_client *c, struct span near, struct span far, bool adds)
{
    struct pmi_rank *r = c->rank;

    keep(&r->near, near, adds);
    keep(&r->far, far, adds);
    buf_fini(&r->for_peers);
    r->committed = true;
    r->changed |= far.len > 0;
    answer_askers(c->pmi, r);
}

void modex_rank_exited(struct pmi *pmi, struct pmi_rank *r)
{
    r->exited = true;
    answer_askers(pmi, r);
}

bool modex_get(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank, struct record *out)
{
    const struct pmi_rank *local = store_local_rank(w, rank);
    struct rank_key key = kvs_record_key(rank);
    struct span bytes;

    if (local) {
        *out = (struct record){span_of(pmi->host_name), pmi->host, buf_span(&local->near)};
        return local->committed;
    }
    if (!value_get(&w->fetched, BYTES_OF(key), &bytes) && !kvs_get(w, BYTES_OF(key), &bytes))
        return false;

    struct reader r = reader_of(bytes);
    out->host_name = reader_bytes(&r);
    out->node = reader_u32(&r);
    out->data = reader_rest(&r);
    return !r.failed;
}

bool modex_put_group_info(struct pmi_rank *r, struct span info, struct error *err)
{
    struct rank_key key = kvs_group_key(r->rank, 0);

    if (!store_charge(r, info.len, err))
        return false;
    kvs_add_entry(&r->puts, r->world->plan->id, BYTES_OF(key), info);
    return true;
}

bool modex_get_group_info(const struct pmi_world *w, uint32_t rank, uint32_t serial,
                          struct span *info)
{
    struct rank_key key = kvs_group_key(rank, serial);

    return kvs_get(w, BYTES_OF(key), info);
}

bool modex_is_gone(const struct pmi_world *w, uint32_t rank)
{
    const struct pmi_rank *local = store_local_rank(w, rank);

    return (local && local->exited) || rank_set_overlap(&w->dead, w->plan->id, rank, 1);
}

bool modex_await(struct pmi_client *c, const struct pmi_world *w, uint32_t rank, resume_fn *resume,
                 struct span note, struct error *err)
{
    const struct pmi_rank *local = store_local_rank(w, rank);
    struct pmi_event event = {EVENT_RECORD, w->plan->id, BYTES_OF(rank)};
    bool asked = pending_exists(c->pmi, event);

    if (!pending_add(c, event, resume, note, err))
        return false;
    if (!local && !asked)
        store_send(c->pmi, &(struct message){MSG_FETCH, w->plan->id, .rank = rank});
    return true;
}

static void repeat_fetch(struct pmi *pmi, struct pmi_event event)
{
    struct reader key = reader_of(event.key);
    uint32_t rank;

    reader_copy(&key, &rank, sizeof rank);
    if (!store_local_rank(store_world(pmi, event.world), rank))
        store_send(pmi, &(struct message){MSG_FETCH, event.world, .rank = rank});
}

void modex_repeat_fetches(struct pmi *pmi)
{
    pending_visit(pmi, EVENT_RECORD, repeat_fetch);
}

void modex_ranks_died(struct pmi *pmi, struct pmi_world *w, uint32_t first, uint32_t count)
{
    rank_set_add(&w->dead, w->plan->id, first, count);
    rank_set_normalize(&w->dead);
    for (uint32_t rank = first; rank < first + count; rank++)
        pending_resume(pmi, (struct pmi_event){EVENT_RECORD, w->plan->id, BYTES_OF(rank)},
                       NO_BYTES);
    modex_repeat_fetches(pmi);
}

bool modex_take_fetch(struct pmi *pmi, const struct message *m)
{
    const struct pmi_world *w = store_world(pmi, m->world);
    struct pmi_rank *owner = w ? store_local_rank(w, m->rank) : NULL;

    if (!owner)
        return !w;
    *PUSH(owner->askers, owner->naskers) = m->host;
    if (owner->committed || owner->exited)
        answer_askers(pmi, owner);
    return true;
}

void modex_take_fetched(struct pmi *pmi, const struct message *m)
{
    struct pmi_world *w = store_world(pmi, m->world);
    struct rank_key key = kvs_record_key(m->fetched.rank);

    if (w && m->fetched.record.len)
        value_set(&w->fetched, BYTES_OF(key), m->fetched.record);
    pending_resume(pmi, (struct pmi_event){EVENT_RECORD, m->world, BYTES_OF(m->fetched.rank)},
                   NO_BYTES);
}
