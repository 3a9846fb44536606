#include "pmi/pmix/queries.h"

#include "pmi/modex.h"

enum { QUERY_KEYS_MAX = 1024 };

static void add_world_names(const struct pmi_client *c, struct buf *info)
{
    struct buf names = {0};

    LIST_FOR_EACH (w, &c->pmi->worlds, struct pmi_world, link)
        if (store_same_attempt(w, c->rank->world))
            buf_printf(&names, "%s%s", names.len ? "," : "", w->name);
    v21_add_string(info, buf_span(&names));
    buf_fini(&names);
}

/* Appends the answer to the query KEY, or returns false if KEY is unknown. muster defines no
 * process sets, so an MPI session has only those built into its library. */
static bool add_answer(const struct pmi_client *c, struct span key, struct buf *infos)
{
    if (span_is(key, "pmix.qry.psetnum"))
        v21_add_size(v21_add_info(infos, "pmix.qry.psetnum", V21_SIZE), 0);
    else if (span_is(key, "pmix.qry.psets"))
        v21_add_string(v21_add_info(infos, "pmix.qry.psets", V21_STRING), NO_BYTES);
    else if (span_is(key, "pmix.qry.ns"))
        add_world_names(c, v21_add_info(infos, "pmix.qry.ns", V21_STRING));
    else
        return false;
    return true;
}

bool pmix_query(struct call *call)
{
    struct reader *r = &call->r;
    uint32_t asked = 0, answered = 0;

    for (uint32_t queries = v21_list(r); queries && !r->failed; queries--) {
        for (uint32_t keys = reader_count(r, 4); keys; keys--) {
            struct span key = v21_string(r);

            answered += ++asked <= QUERY_KEYS_MAX && add_answer(call->client, key, &call->note);
        }
        for (uint64_t qualifiers = v21_number(r); qualifiers && !r->failed; qualifiers--)
            v21_info(r);
    }
    if (r->failed)
        return true;
    if (answered == 0)
        return call_reply(call, PMIX_NOT_SUPPORTED);
    v21_add_list(&call->body, answered);
    buf_add(&call->body, buf_span(&call->note));
    pmix_reply(call->client, call->tag, answered == asked ? PMIX_SUCCESS : PMIX_PARTIAL_SUCCESS,
               buf_span(&call->body));
    return true;
}

/* Finds the name of RANK's host. A daemon knows this for its own ranks, and for other ranks once
 * their records have arrived. */
static bool find_host(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                      struct span *name)
{
    struct record record;
    bool found = modex_get(pmi, w, rank, &record) || store_local_rank(w, rank);

    *name = found ? record.host_name : NO_BYTES;
    return found;
}

static const struct pmi_world *read_world(struct call *call)
{
    struct span name = v21_string(v21_item(&call->r));

    return name.len ? call_world(call, name) : call->client->rank->world;
}

bool pmix_resolve_peers(struct call *call)
{
    const struct pmi *pmi = call->client->pmi;
    struct span wanted = v21_string(v21_item(&call->r)), host;
    const struct pmi_world *w = read_world(call);
    bool here = wanted.len == 0 || span_is(wanted, pmi->host_name);
    uint32_t count = 0;

    if (call->r.failed || !w)
        return call->r.failed || call_reply(call, PMIX_NOT_FOUND);
    for (; here && count < w->nranks; count++)
        v21_add_proc(&call->note, w->name, w->ranks[count].rank);
    for (uint32_t rank = 0; !here && rank < w->plan->size; rank++) {
        if (!find_host(pmi, w, rank, &host))
            return call_reply(call, PMIX_NOT_FOUND);
        if (span_equal(host, wanted)) {
            v21_add_proc(&call->note, w->name, rank);
            count++;
        }
    }
    v21_add_list(&call->body, count);
    buf_add(&call->body, buf_span(&call->note));
    pmix_reply(call->client, call->tag, PMIX_SUCCESS, buf_span(&call->body));
    return true;
}

bool pmix_resolve_nodes(struct call *call)
{
    const struct pmi_world *w = read_world(call);
    struct table seen = {0};
    struct span host;

    if (call->r.failed)
        return true;
    for (uint32_t rank = 0; w && rank < w->plan->size && seen.count < w->plan->nodes &&
                            find_host(call->client->pmi, w, rank, &host);
         rank++)
        if (!table_put(&seen, host, call))
            buf_printf(&call->note, "%s%.*s", call->note.len ? "," : "", SPAN_ARG(host));

    bool complete = w && seen.count == w->plan->nodes;
    table_fini(&seen, NULL);
    if (!complete)
        return call_reply(call, PMIX_NOT_FOUND);
    v21_add_string(v21_add_item(&call->body), buf_span(&call->note));
    pmix_reply(call->client, call->tag, PMIX_SUCCESS, buf_span(&call->body));
    return true;
}
