#include "pmi/pmix/commands.h"

#include "base/log.h"
#include "pmi/pmix/collectives.h"
#include "pmi/pmix/data.h"
#include "pmi/pmix/events.h"
#include "pmi/pmix/jobinfo.h"
#include "pmi/pmix/queries.h"
#include "pmi/pmix/requests.h"
#include "pmi/request.h"

static bool refuse(struct call *call)
{
    return call_reply(call, PMIX_NOT_SUPPORTED);
}

static bool ignore(struct call *call)
{
    return true; /* a reply would make the client complain */
}

static bool on_job_info(struct call *call)
{
    const struct pmi_rank *self = call->client->rank;

    store_learn_locality(call->client->pmi, self->world);
    jobinfo_add(call->client->pmi, self->world, self, &call->body);
    if (call->client->version >= 0x040000)
        jobinfo_add_first_rank(call->client->pmi, self, &call->body);
    pmix_send(call->client, call->tag, buf_span(&call->body));
    return true;
}

/* An abort gets no reply. With one, the rank would exit at once, and the launcher might hear that
 * its peers had died before it heard of the abort. */
static bool on_abort(struct call *call)
{
    uint32_t code = reader_u32(v21_item(&call->r));
    struct span text = v21_string(v21_item(&call->r));

    if (!call->r.failed)
        request_abort(call->client, code, span_is(text, "N/A") ? NO_BYTES : text);
    return true;
}

static bool on_finalize(struct call *call)
{
    call->client->rank->phase = PHASE_FINALIZED;
    return call_succeed(call);
}

/* Open MPI 5 does not print its own error messages, but sends them as log requests. */
static bool on_log(struct call *call)
{
    const struct pmi_client *c = call->client;
    struct span value;

    if (c->version >= 0x030000)
        reader_u64(v21_item(&call->r)); /* the time */

    struct span infos = v21_infos(&call->r);
    if (call->r.failed)
        return true;
    if (v21_find(infos, "pmix.log.stderr", &value) || v21_find(infos, "pmix.log.stdout", &value))
        c->pmi->ops->print(c->pmi->ctx, c->rank->world->plan->id, c->rank->rank,
                           v21_value_string(value));
    return call_succeed(call);
}

static const struct {
    const char *name;
    bool (*handle)(struct call *call);
} commands[] = {
    [0] = {"job info", on_job_info},
    [1] = {"abort", on_abort},
    [2] = {"commit", pmix_commit},
    [3] = {"fence", pmix_fence},
    [4] = {"get", pmix_get},
    [5] = {"finalize", on_finalize},
    [6] = {"publish", pmix_publish},
    [7] = {"lookup", pmix_lookup},
    [8] = {"unpublish", pmix_unpublish},
    [9] = {"spawn", pmix_spawn},
    [10] = {"connect", pmix_connect},
    [11] = {"disconnect", pmix_disconnect},
    [12] = {"notify", pmix_notify},
    [13] = {"register events", pmix_register_events},
    [14] = {"deregister events", ignore}, /* libpmix drops an event that it has no handler for */
    [15] = {"query", pmix_query},
    [16] = {"log", on_log},
    /* Job control asks to delete files at exit. Those are removed with the job's directory
     * anyway. */
    [18] = {"job control", refuse},
    [24] = {"group construct", pmix_group_construct},
    [28] = {"group destruct", call_succeed},
    [32] = {"device distances", refuse}, /* Open MPI then chooses a network card by locality */
    [37] = {"resolve peers", pmix_resolve_peers},
    [38] = {"resolve nodes", pmix_resolve_nodes},
};

static bool serve(struct call *call)
{
    struct pmi_client *c = call->client;
    uint8_t number = reader_u8(v21_item(&call->r));

    if (call->r.failed)
        return fail(call->err, "it does not start with a command");
    if (number >= LENGTH(commands) || !commands[number].handle) {
        if (!c->rank->warned)
            notice("%s on %s asked for PMIx command %u, which muster does not support",
                   store_rank_name(c->rank), c->pmi->host_name, number);
        c->rank->warned = true;
        return refuse(call);
    }

    bool served = commands[number].handle(call);
    buf_fini(&call->body);
    buf_fini(&call->note);
    rank_set_fini(&call->group);
    if (served && call->r.failed && !call->must_catch_up)
        return fail(call->err, "its %s is malformed, or nests values deeper than the limit of %d",
                    commands[number].name, V21_DEPTH_MAX);
    return served;
}

/* NOTE holds the request's tag, and then the request. */
static void serve_again(struct pmi_client *c, struct span note, struct span result)
{
    struct error why;
    struct span tag = span_take(&note, TAG_SIZE);

    if (serve(&(struct call){
            .client = c, .tag = tag, .r = reader_of(note), .err = &why, .has_caught_up = true}))
        return;
    store_blame_request(c, "PMIx", &why);
    store_fail(c, &why);
}

bool pmix_serve(struct pmi_client *c, struct span tag, struct span request, struct error *err)
{
    struct call call = {.client = c, .tag = tag, .r = reader_of(request), .err = err};
    struct buf note = {0};
    bool served = serve(&call);

    if (!served || !call.must_catch_up)
        return served;
    buf_add(&note, tag);
    buf_add(&note, request);
    served = request_send(c, REQUEST_CATCH_UP, NO_BYTES, serve_again, buf_span(&note), err);
    buf_fini(&note);
    return served;
}
