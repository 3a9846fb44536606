#include "pmi/pmi.h"

#include "pmi/fence.h"
#include "pmi/kvs.h"
#include "pmi/modex.h"
#include "pmi/pmi1.h"
#include "pmi/pmi2.h"
#include "pmi/pmix/connection.h"
#include "pmi/pmix/events.h"
#include "pmi/request.h"

enum {
    /* A client's requests are not served while this many bytes of replies are unsent, so that a
     * client that does not read cannot use up the daemon's memory. */
    OUTPUT_PAUSE = 256 * 1024,
    KEPT_CAPACITY = 256,
};

static const struct {
    const char *name;
    enum step (*step)(struct pmi_client *c, struct error *err);
} protocols[] = {
    [PROTOCOL_PMI1] = {"PMI-1", pmi1_step},
    [PROTOCOL_PMI2] = {"PMI-2", pmi2_step},
    [PROTOCOL_PMIX] = {"PMIx", pmix_step},
};

struct pmi *pmi_new(uint32_t host, const char *host_name, const struct pmi_ops *ops, void *ctx)
{
    struct pmi *pmi = NEW(struct pmi);

    *pmi = (struct pmi){.host_name = host_name, .host = host, .ops = ops, .ctx = ctx};
    return pmi;
}

void pmi_free(struct pmi *pmi)
{
    if (!pmi)
        return;
    LIST_FOR_EACH (w, &pmi->worlds, struct pmi_world, link) {
        events_forget_world(pmi, w);
        store_remove_world(pmi, w);
    }
    table_fini(&pmi->by_id, NULL);
    table_fini(&pmi->by_name, NULL);
    table_fini(&pmi->queues, NULL);
    buf_fini(&pmi->host_ranks);
    free(pmi);
}

void pmi_share_names(struct pmi *pmi)
{
    pmi->shares_names = true;
}

void pmi_add_world(struct pmi *pmi, const struct world *world)
{
    kvs_add_world(store_add_world(pmi, world));
}

void pmi_remove_world(struct pmi *pmi, uint32_t world)
{
    struct pmi_world *w = store_world(pmi, world);

    events_forget_world(pmi, w);
    store_remove_world(pmi, w);
    pending_resume_world(pmi, world);
}

enum pmi_phase pmi_rank_phase(const struct pmi *pmi, uint32_t world, uint32_t rank)
{
    const struct pmi_rank *r = store_local_rank(store_world(pmi, world), rank);

    if (r->phase != PHASE_JOINED)
        return r->phase;
    return r->fences ? PHASE_FENCE : r->waits ? PHASE_WAITING : PHASE_JOINED;
}

bool pmi_rank_has_hung_up(const struct pmi *pmi, uint32_t world, uint32_t rank)
{
    const struct pmi_rank *r = store_local_rank(store_world(pmi, world), rank);

    LIST_FOR_EACH (c, &pmi->clients, struct pmi_client, link)
        if (c->rank == r && (c->protocol == PROTOCOL_PMIX) == (r->protocol == PROTOCOL_PMIX))
            return false;
    return true;
}

void pmi_rank_exited(struct pmi *pmi, uint32_t world, uint32_t rank)
{
    modex_rank_exited(pmi, store_local_rank(store_world(pmi, world), rank));
}

bool pmi_rank_wants_signal(const struct pmi *pmi, uint32_t world, uint32_t rank)
{
    const struct pmi_rank *r = store_local_rank(store_world(pmi, world), rank);

    return r->phase == PHASE_JOINED && r->protocol != PROTOCOL_PMIX && !r->exited;
}

void pmi_repeat_fetches(struct pmi *pmi)
{
    modex_repeat_fetches(pmi);
}

void pmi_expire(struct pmi *pmi)
{
    pending_expire(pmi);
}

static bool take_death(struct pmi *pmi, const struct message *m)
{
    struct pmi_world *w = store_world(pmi, m->world);
    struct msg_death death = m->death;

    if (w && (death.serial == 0 || (uint64_t)death.rank + death.count > w->plan->size))
        return false;
    if (w && events_announce_death(pmi, w, death)) {
        kvs_add_dead(w, death.rank, death.count);
        modex_ranks_died(pmi, w, death.rank, death.count);
    }
    return true;
}

bool pmi_take(struct pmi *pmi, const struct message *m)
{
    switch (m->type) {
    case MSG_RELEASE:
        return fence_take_release(pmi, &m->release);
    case MSG_FETCH:
        return modex_take_fetch(pmi, m);
    case MSG_FETCHED:
        modex_take_fetched(pmi, m);
        return true;
    case MSG_REPLY:
        request_take_reply(pmi, &m->reply);
        return true;
    case MSG_DEATH:
        return take_death(pmi, m);
    case MSG_NOTIFY:
        return events_take_notify(pmi, m);
    default:
        return false;
    }
}

struct pmi_client *pmi_client_for_caller(struct pmi *pmi, void *handle)
{
    struct pmi_client *c = NEW(struct pmi_client);

    *c = (struct pmi_client){.pmi = pmi, .handle = handle, .protocol = PROTOCOL_PMIX};
    list_append(&pmi->clients, &c->link);
    return c;
}

struct pmi_client *pmi_client_for_rank(struct pmi *pmi, uint32_t world, uint32_t rank, void *handle)
{
    struct pmi_client *c = NEW(struct pmi_client);

    *c = (struct pmi_client){.pmi = pmi,
                             .handle = handle,
                             .protocol = PROTOCOL_PMI1,
                             .rank = store_local_rank(store_world(pmi, world), rank)};
    list_append(&pmi->clients, &c->link);
    return c;
}

struct pmi_client *pmi_client_for_port(struct pmi *pmi, uint32_t world, void *handle)
{
    struct pmi_client *c = NEW(struct pmi_client);

    *c = (struct pmi_client){
        .pmi = pmi, .handle = handle, .protocol = PROTOCOL_PMI1, .port_world = world};
    list_append(&pmi->clients, &c->link);
    return c;
}

void pmi_client_free(struct pmi_client *c)
{
    if (!c)
        return;
    pending_cancel(c);
    list_remove(&c->pmi->clients, &c->link);
    buf_fini(&c->in);
    buf_fini(&c->out);
    buf_fini(&c->spawn);
    table_fini(&c->event_codes, NULL);
    table_fini(&c->located_worlds, NULL);
    free(c);
}

static bool name_client_in_error(const struct pmi_client *c, struct error *err)
{
    if (!c->rank)
        return fail_at(err,
                       "refused a caller on the %s port of %s: ", c->port_world ? "PMI" : "PMIx",
                       c->pmi->host_name);
    return store_blame_request(c, protocols[c->protocol].name, err);
}

/* Frees a large buffer once it is empty. Some messages grow with the number of ranks on the host,
 * so keeping one such buffer for each rank would take quadratic memory. */
static void shrink_if_empty(struct buf *b)
{
    if (b->len == 0 && b->capacity > KEPT_CAPACITY)
        buf_fini(b);
}

bool pmi_client_feed(struct pmi_client *c, struct span bytes, struct error *err)
{
    enum step step = STEP_DONE;

    buf_add(&c->in, bytes);
    while (step == STEP_DONE && c->in.len && c->out.len < OUTPUT_PAUSE)
        step = protocols[c->protocol].step(c, err);
    shrink_if_empty(&c->in);
    shrink_if_empty(&c->out);
    c->midway = step == STEP_MORE || c->spawn.len;
    return step != STEP_FAILED || name_client_in_error(c, err);
}

struct buf *pmi_client_output(struct pmi_client *c)
{
    return &c->out;
}

uint32_t pmi_client_world(const struct pmi_client *c)
{
    return c->rank ? c->rank->world->plan->id : 0;
}

bool pmi_client_is_midway(const struct pmi_client *c, struct error *err)
{
    if (c->midway) {
        fail(err, "it stopped after %zu bytes of a message", c->in.len + c->spawn.len);
        name_client_in_error(c, err);
    }
    return c->midway;
}
