#include "pmi/store.h"

#include <endian.h>
#include <string.h>

#include "pmi/pending.h"

/* Beyond this many ranks, PMIx fences gather nothing: a rank asks for the few peers it talks to. */
enum { COLLECT_MAX = 1024 };

struct value {
    size_t size;
    char bytes[];
};

/* A rank's record is stored under a key that no PMI client can spell. */
struct record_key {
    uint32_t zero, rank_be, world_be;
};

static void set_value(struct table *t, struct span key, struct span bytes)
{
    struct value *v = xrealloc(NULL, sizeof *v + bytes.len);

    v->size = bytes.len;
    if (bytes.len)
        memcpy(v->bytes, bytes.ptr, bytes.len);
    free(table_put(t, key, v));
}

static bool get_value(const struct table *t, struct span key, struct span *bytes)
{
    const struct value *v = table_get(t, key);

    *bytes = v ? (struct span){v->bytes, v->size} : NO_BYTES;
    return v;
}

static struct record_key record_key(uint32_t world, uint32_t rank)
{
    return (struct record_key){0, htobe32(rank), htobe32(world)};
}

struct pmi *pmi_new(const char *job_name, uint32_t host, const char *host_name,
                    const struct pmi_ops *ops, void *ctx)
{
    struct pmi *pmi = NEW(struct pmi);

    *pmi = (struct pmi){job_name, host_name, host, ops, .ctx = ctx};
    return pmi;
}

static void world_fini(struct pmi_world *w)
{
    for (size_t i = 0; i < w->nranks; i++) {
        table_fini(&w->ranks[i].uses, free);
        buf_fini(&w->ranks[i].puts);
        buf_fini(&w->ranks[i].near);
        buf_fini(&w->ranks[i].far);
        free(w->ranks[i].askers);
    }
    table_fini(&w->values, free);
    table_fini(&w->host_values, free);
    free(w->ranks);
    free(w->name);
}

void pmi_free(struct pmi *pmi)
{
    if (!pmi)
        return;
    for (size_t i = 0; i < pmi->nworlds; i++) {
        world_fini(pmi->worlds[i]);
        free(pmi->worlds[i]);
    }
    waits_fini(&pmi->waits);
    table_fini(&pmi->fetched, free);
    free(pmi->worlds);
    free(pmi);
}

void pmi_add_world(struct pmi *pmi, const struct world *plan)
{
    struct pmi_world *w = NEW(struct pmi_world);
    struct local_ranks here;

    w->plan = plan;
    w->name = xformat("%s@%u", pmi->job_name, plan->id + 1);
    *PUSH(pmi->worlds, pmi->nworlds) = w;

    world_local_ranks(plan, pmi->host, &here);
    w->node = here.node;
    w->nranks = here.count;
    w->ranks = xcalloc(here.count, sizeof *w->ranks);
    for (size_t i = 0; i < here.count; i++)
        w->ranks[i] = (struct pmi_rank){w, here.v[i].rank, here.v[i].app, (uint16_t)i,
                                        .host_rank = pmi->host_ranks++};
    free(here.v);

    if (plan->mapping[0])
        set_value(&w->values, SPAN("PMI_process_mapping"), span_of(plan->mapping));
    for (size_t i = 0; i < plan->preput.count; i += 2)
        set_value(&w->values, span_of(plan->preput.v[i]), span_of(plan->preput.v[i + 1]));
}

const char *pmi_world_name(const struct pmi *pmi, uint32_t world)
{
    return pmi->worlds[world]->name;
}

struct pmi_world *store_world_named(const struct pmi *pmi, struct span name)
{
    uint32_t number;

    if (!span_skip(&name, pmi->job_name) || !span_skip(&name, "@") ||
        !span_u32(name, (uint32_t)pmi->nworlds, &number) || number == 0)
        return NULL;
    return pmi->worlds[number - 1];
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

enum pmi_phase pmi_rank_phase(const struct pmi *pmi, uint32_t world, uint32_t rank)
{
    const struct pmi_rank *r = store_local_rank(pmi->worlds[world], rank);

    if (r->phase != PHASE_JOINED)
        return r->phase;
    return r->fences ? PHASE_FENCE : r->waits ? PHASE_WAITING : PHASE_JOINED;
}

static bool charge(struct pmi_rank *r, size_t bytes, struct error *err)
{
    enum { BOOKKEEPING = 64 };

    r->charged += bytes + BOOKKEEPING;
    return r->charged <= RANK_DATA_MAX ||
           fail(err, "it put more than the limit of %d MiB", RANK_DATA_MAX >> 20);
}

static bool await(struct pmi_client *c, enum event event, struct span key, resume_fn *resume,
                  struct span note, struct error *err)
{
    if (c->rank->waits == RANK_WAITS_MAX || c->rank->wait_bytes > RANK_DATA_MAX)
        return fail(err, "it has more requests open than the limit of %d, or %d MiB",
                    RANK_WAITS_MAX, RANK_DATA_MAX >> 20);
    wait_add(c, event, key, resume, note);
    return true;
}

static void add_entry(struct buf *out, uint32_t world, struct span key, struct span value)
{
    buf_u32(out, world);
    buf_bytes(out, key);
    buf_bytes(out, value);
}

bool store_put(struct pmi_client *c, struct span key, struct span value, struct error *err)
{
    struct pmi_rank *r = c->rank;

    if (c->pmi->ops->put)
        c->pmi->ops->put(c->pmi->ctx, value);
    if (!charge(r, key.len + value.len, err))
        return false;
    set_value(&r->world->values, key, value);
    add_entry(&r->puts, r->world->plan->id, key, value);
    return true;
}

bool store_get(const struct pmi_world *w, struct span key, struct span *value)
{
    return get_value(&w->values, key, value);
}

static void host_value_key(const struct pmi_client *c, struct span key, struct buf *out)
{
    buf_u32(out, c->rank->world->plan->id);
    buf_add(out, key);
}

bool store_put_on_host(struct pmi_client *c, struct span key, struct span value, struct error *err)
{
    struct buf event = {0};

    if (!charge(c->rank, key.len + value.len, err))
        return false;
    set_value(&c->rank->world->host_values, key, value);
    host_value_key(c, key, &event);
    waits_wake(c->pmi, EVENT_HOST_VALUE, buf_span(&event), value);
    buf_fini(&event);
    return true;
}

bool store_get_on_host(const struct pmi_world *w, struct span key, struct span *value)
{
    return get_value(&w->host_values, key, value);
}

bool store_await_on_host(struct pmi_client *c, struct span key, resume_fn *resume, struct span note,
                         struct error *err)
{
    struct buf event = {0};

    host_value_key(c, key, &event);

    bool waiting = await(c, EVENT_HOST_VALUE, buf_span(&event), resume, note, err);
    buf_fini(&event);
    return waiting;
}

static void encode_record(const struct pmi *pmi, const struct pmi_rank *r, struct buf *out)
{
    buf_text(out, pmi->host_name);
    buf_u32(out, pmi->host);
    buf_add(out, buf_span(&r->far));
}

/* Once other hosts hold a rank's record, each fence keeps it fresh. */
static void gather_record(const struct pmi *pmi, struct pmi_rank *r, const struct rank_set *group,
                          bool collect)
{
    struct record_key key = record_key(r->world->plan->id, r->rank);
    struct buf record = {0};
    uint64_t members = 0;

    for (size_t i = 0; i < group->count; i++)
        members += group->runs[i].count;
    if (!r->committed || !((collect && members <= COLLECT_MAX) || (r->gathered && r->changed)))
        return;
    encode_record(pmi, r, &record);
    add_entry(&r->puts, r->world->plan->id, BYTES_OF(key), buf_span(&record));
    buf_fini(&record);
    r->gathered = true;
    r->changed = false;
}

/* Each use of a group and tag is a fence of its own, so one rank may have several open. */
static bool name_fence(struct pmi_rank *r, const struct rank_set *group, struct span tag,
                       struct buf *name, struct error *err)
{
    struct buf numbered = {0};

    fence_name_encode(group, tag, name);

    uint32_t *uses = table_get(&r->uses, buf_span(name));
    if (!uses) {
        if (!charge(r, name->len, err))
            return false;
        uses = NEW(uint32_t);
        table_put(&r->uses, buf_span(name), uses);
    }
    buf_u32(&numbered, ++*uses);
    buf_add(&numbered, tag);
    buf_clear(name);
    fence_name_encode(group, buf_span(&numbered), name);
    buf_fini(&numbered);
    return true;
}

bool store_fence(struct pmi_client *c, const struct rank_set *group, struct span tag, bool collect,
                 resume_fn *resume, struct span note, struct error *err)
{
    struct pmi_rank *r = c->rank;
    const struct world *plan = r->world->plan;
    struct rank_set whole = {&(struct rank_run){plan->id, 0, plan->size}, 1};
    struct buf name = {0};

    if (!group)
        group = &whole;
    if (!rank_set_overlap(group, plan->id, r->rank, 1))
        return fail(err, "it entered a fence of which it is no member");

    bool entered = name_fence(r, group, tag, &name, err) &&
                   await(c, EVENT_FENCE, buf_span(&name), resume, note, err);
    if (entered) {
        gather_record(c->pmi, r, group, collect);
        c->pmi->ops->fence(c->pmi->ctx, buf_span(&name), buf_span(&r->puts));
        buf_fini(&r->puts);
    }
    buf_fini(&name);
    return entered;
}

bool pmi_release(struct pmi *pmi, struct reader *r)
{
    struct span name = reader_bytes(r), serial = reader_take(r, 4);

    while (reader_more(r)) {
        uint32_t world = reader_u32(r);
        struct span key = reader_bytes(r), value = reader_bytes(r);

        reader_require(r, world < pmi->nworlds);
        if (!r->failed)
            set_value(&pmi->worlds[world]->values, key, value);
    }
    if (r->failed)
        return false;
    table_fini(&pmi->fetched, free);
    waits_wake(pmi, EVENT_FENCE, name, serial);
    return true;
}

bool store_request(struct pmi_client *c, enum request_kind kind, struct span body,
                   resume_fn *resume, struct span note, struct error *err)
{
    struct request request = {
        c->pmi->host, ++c->pmi->tickets, c->rank->world->plan->id, c->rank->rank, kind, body};
    struct buf bytes = {0};

    if (!await(c, EVENT_REPLY, BYTES_OF(request.ticket), resume, note, err))
        return false;
    request_encode(&request, &bytes);
    c->pmi->ops->request(c->pmi->ctx, buf_span(&bytes));
    buf_fini(&bytes);
    return true;
}

bool pmi_reply(struct pmi *pmi, struct reader *r)
{
    reader_u32(r); /* this host */

    uint32_t ticket = reader_u32(r);
    if (!r->failed)
        waits_wake(pmi, EVENT_REPLY, BYTES_OF(ticket), r->rest);
    return !r->failed;
}

/* A rank has committed, or never will: tell all who asked, here and elsewhere. */
static void settle_record(struct pmi *pmi, struct pmi_rank *r)
{
    uint32_t world = r->world->plan->id;
    struct record_key key = record_key(world, r->rank);
    struct buf record = {0};

    if (r->committed && r->naskers)
        encode_record(pmi, r, &record);
    for (size_t i = 0; i < r->naskers; i++)
        pmi->ops->fetched(pmi->ctx, r->askers[i], world, r->rank, buf_span(&record));
    buf_fini(&record);
    free(r->askers);
    r->askers = NULL;
    r->naskers = 0;
    waits_wake(pmi, EVENT_RECORD, BYTES_OF(key), NO_BYTES);
}

static void replace(struct buf *kept, struct span bytes)
{
    if (bytes.len) {
        buf_clear(kept);
        buf_add(kept, bytes);
    }
}

void store_commit(struct pmi_client *c, struct span near, struct span far)
{
    struct pmi_rank *r = c->rank;

    replace(&r->near, near);
    replace(&r->far, far);
    r->committed = true;
    r->changed |= far.len > 0;
    settle_record(c->pmi, r);
}

void pmi_rank_exited(struct pmi *pmi, uint32_t world, uint32_t rank)
{
    struct pmi_rank *r = store_local_rank(pmi->worlds[world], rank);

    r->exited = true;
    settle_record(pmi, r);
}

bool store_record(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                  struct record *out)
{
    const struct pmi_rank *local = store_local_rank(w, rank);
    struct record_key key = record_key(w->plan->id, rank);
    struct span bytes;

    if (local) {
        *out = (struct record){span_of(pmi->host_name), pmi->host, buf_span(&local->near)};
        return local->committed;
    }
    if (!get_value(&pmi->fetched, BYTES_OF(key), &bytes) &&
        !get_value(&w->values, BYTES_OF(key), &bytes))
        return false;

    struct reader r = reader_of(bytes);
    out->host_name = reader_bytes(&r);
    out->node = reader_u32(&r);
    out->data = reader_rest(&r);
    return !r.failed;
}

bool store_await_record(struct pmi_client *c, const struct pmi_world *w, uint32_t rank,
                        resume_fn *resume, struct span note, struct error *err)
{
    const struct pmi_rank *local = store_local_rank(w, rank);
    struct record_key key = record_key(w->plan->id, rank);
    bool asked = waits_exist(c->pmi, EVENT_RECORD, BYTES_OF(key));

    if (local && local->exited) {
        resume(c, note, NO_BYTES);
        return true;
    }
    if (!await(c, EVENT_RECORD, BYTES_OF(key), resume, note, err))
        return false;
    if (!local && !asked)
        c->pmi->ops->fetch(c->pmi->ctx, w->plan->id, rank);
    return true;
}

bool pmi_fetch(struct pmi *pmi, struct reader *r)
{
    uint32_t world = reader_u32(r), rank = reader_u32(r), asker = reader_u32(r);
    struct pmi_rank *owner =
        reader_done(r) && world < pmi->nworlds ? store_local_rank(pmi->worlds[world], rank) : NULL;

    if (!owner)
        return false;
    *PUSH(owner->askers, owner->naskers) = asker;
    if (owner->committed || owner->exited)
        settle_record(pmi, owner);
    return true;
}

bool pmi_fetched(struct pmi *pmi, struct reader *r)
{
    reader_u32(r); /* this host */

    uint32_t world = reader_u32(r), rank = reader_u32(r);
    struct record_key key = record_key(world, rank);
    if (r->failed)
        return false;
    if (r->rest.len)
        set_value(&pmi->fetched, BYTES_OF(key), r->rest);
    waits_wake(pmi, EVENT_RECORD, BYTES_OF(key), NO_BYTES);
    return true;
}

void store_abort(const struct pmi_client *c, uint32_t code, struct span text)
{
    enum { ABORT_TEXT_MAX = 400 };

    c->pmi->ops->abort(c->pmi->ctx, c->rank->world->plan->id, c->rank->rank, code,
                       span_take(&text, ABORT_TEXT_MAX));
}
