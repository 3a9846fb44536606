#include "pmi/pmix/data.h"

#include "pmi/modex.h"
#include "pmi/pmix/jobinfo.h"

enum { SCOPE_NEAR = 1, SCOPE_FAR = 2 };

bool pmix_commit(struct call *call)
{
    struct pmi_client *c = call->client;
    struct span scopes[3] = {NO_BYTES, NO_BYTES, NO_BYTES};

    while (reader_more(&call->r)) {
        uint8_t scope = reader_u8(v21_item(&call->r));

        reader_u8(v21_item(&call->r)); /* the buffer's type */
        scopes[scope < LENGTH(scopes) ? scope : 0] = v21_bytes(&call->r);
    }
    if (call->r.failed)
        return true;

    /* libpmix 7 sends only what is new since its last commit; older versions send everything. */
    bool adds = c->version >= 0x070000 && c->has_committed;
    if (adds && !store_charge(c->rank, scopes[SCOPE_NEAR].len + scopes[SCOPE_FAR].len, call->err))
        return false;
    c->has_committed = true;
    modex_commit(c, scopes[SCOPE_NEAR], scopes[SCOPE_FAR], adds);
    return call_succeed(call);
}

/* A rank asks for the record of each peer on its host in turn. Adding all those records to the
 * first answer saves the other round trips. */
static void add_local_peers(struct pmi_client *c, uint32_t asked, struct buf *items)
{
    const struct pmi_world *w = c->rank->world;

    if (c->has_local_peers || !store_local_rank(w, asked))
        return;
    c->has_local_peers = true;
    for (struct pmi_rank *peer = w->ranks; peer < w->ranks + w->nranks; peer++) {
        if (peer->rank == asked || peer == c->rank)
            continue;
        if (!peer->for_peers.len)
            jobinfo_add_peer(c->pmi, w, peer->rank, &peer->for_peers);
        buf_add(items, buf_span(&peer->for_peers));
    }
}

/* From version 4, libpmix never asks which host a rank runs on, and knows only what it was sent.
 * Open MPI needs every rank's host for MPI_Dist_graph_create, and always makes some get before
 * that. So the answer to a client's first get in a world also names the hosts of the ranks whose
 * records a fence has delivered. */
static void add_remote_hosts(struct pmi_client *c, const struct pmi_world *w, struct buf *items)
{
    struct span name = span_of(w->name);

    if (c->version < 0x040000 || !w->has_records || w->plan->size > COLLECT_MAX ||
        table_put(&c->located_worlds, name, c))
        return;
    for (uint32_t rank = 0; rank < w->plan->size; rank++)
        if (!store_local_rank(w, rank))
            jobinfo_add_host_of(c->pmi, w, rank, items);
}

/* NOTE holds the request's tag, and the world and rank that were asked for. */
static void answer_get(struct pmi_client *c, struct span note, struct span result)
{
    struct reader r = reader_of(note);
    struct span tag = reader_take(&r, TAG_SIZE);
    const struct pmi_world *w = store_world(c->pmi, reader_u32(&r));
    uint32_t rank = reader_u32(&r);
    struct buf items = {0};
    bool found = w && jobinfo_add_peer(c->pmi, w, rank, &items);

    if (found && w == c->rank->world)
        add_local_peers(c, rank, &items);
    if (found)
        add_remote_hosts(c, w, &items);
    pmix_reply(c, tag, found ? PMIX_SUCCESS : PMIX_NOT_FOUND, buf_span(&items));
    buf_fini(&items);
}

static bool reply_with_body(struct call *call)
{
    pmix_reply(call->client, call->tag, call->body.len ? PMIX_SUCCESS : PMIX_NOT_FOUND,
               buf_span(&call->body));
    return true;
}

/* Only an MPICH that was built for PMIx asks for the node map. If told that there is none, MPICH
 * would build a wrong one from this host alone and run with it, so the job is ended instead. */
static bool get_node_map(struct call *call, const struct pmi_world *w)
{
    struct error why;

    if (w->plan->mapping[0]) {
        jobinfo_add_node_map(w, &call->body);
        return reply_with_body(call);
    }
    fail(&why, "%s on %s asked for PMIx's node map, and this placement is too irregular for one",
         store_rank_name(call->client->rank), call->client->pmi->host_name);
    hint(&why, "give each host the same number of consecutive ranks, as --ppn does");
    store_fail(call->client, &why);
    return true;
}

bool pmix_get(struct call *call)
{
    struct pmi_client *c = call->client;
    const struct pmi_world *w = call_world(call, v21_string(v21_item(&call->r)));
    uint32_t rank = reader_u32(v21_item(&call->r));
    struct span infos = v21_infos(&call->r), context;
    struct span key = reader_more(&call->r) ? v21_string(v21_item(&call->r)) : NO_BYTES;
    struct record record;

    if (call->r.failed)
        return true;
    if (w && span_is(key, "pmix.anlmap"))
        return get_node_map(call, w);
    if (!w || rank >= w->plan->size)
        return call_reply(call, PMIX_NOT_FOUND);
    if (v21_find(infos, "pmix.grp.ctxid", &context)) {
        jobinfo_add_group_info(w, rank, (uint32_t)v21_value_number(context), &call->body);
        return reply_with_body(call);
    }

    buf_add(&call->note, call->tag);
    buf_u32(&call->note, w->plan->id);
    buf_u32(&call->note, rank);
    if (v21_flag(infos, "pmix.immediate") || modex_get(c->pmi, w, rank, &record) ||
        modex_is_gone(w, rank)) {
        answer_get(c, buf_span(&call->note), NO_BYTES);
        return true;
    }
    if (!modex_await(c, w, rank, answer_get, buf_span(&call->note), call->err))
        return false;
    pending_limit(c, call_timeout(infos), call_timed_out);
    return true;
}
