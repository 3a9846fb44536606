#include "pmi/pmix/requests.h"

#include "base/env.h"
#include "placement/environment.h"
#include "pmi/fields.h"
#include "pmi/pmix/ports.h"

enum { PERSIST_FIRST_READ = 1 };

static bool ask_launcher(struct call *call, enum request_kind kind, resume_fn *resume)
{
    return call->r.failed ||
           request_send(call->client, kind, buf_span(&call->body), resume, call->tag, call->err);
}

static void name_changed(struct pmi_client *c, struct span tag, struct span result)
{
    pmix_reply(c, tag, result.len && result.ptr[0] ? PMIX_SUCCESS : PMIX_ERROR, NO_BYTES);
}

bool pmix_publish(struct call *call)
{
    struct span persist;

    reader_u32(v21_item(&call->r)); /* uid */

    struct span infos = v21_infos(&call->r);
    buf_u8(&call->body, v21_find(infos, "pmix.persist", &persist) &&
                            v21_value_number(persist) == PERSIST_FIRST_READ);
    for (struct reader r = reader_of(infos); reader_more(&r);) {
        struct v21_info info = v21_info(&r);

        if (!span_among(info.key, "pmix.*")) {
            buf_bytes(&call->body, info.key);
            buf_bytes(&call->body, info.value);
        }
    }
    return ask_launcher(call, REQUEST_PUBLISH, name_changed);
}

static void read_keys(struct call *call, struct buf *keys)
{
    reader_u32(v21_item(&call->r)); /* uid */
    for (uint64_t left = v21_number(v21_item(&call->r)); left && !call->r.failed; left--)
        buf_bytes(keys, v21_string(v21_item(&call->r)));
}

static void looked_up(struct pmi_client *c, struct span tag, struct span result)
{
    struct reader r = reader_of(result);
    struct buf found = {0}, list = {0};
    uint32_t count = 0;

    for (reader_u8(&r); reader_more(&r); count++) {
        /* The publisher's world; its rank, the key and the value follow. */
        v21_add_string(&found, reader_bytes(&r));
        buf_u32(&found, reader_u32(&r));
        v21_add_string(&found, reader_bytes(&r));
        buf_add(&found, reader_bytes(&r));
    }
    if (count)
        v21_add_list(&list, count);
    buf_add(&list, buf_span(&found));
    pmix_reply(c, tag, count ? PMIX_SUCCESS : PMIX_NOT_FOUND, buf_span(&list));
    buf_fini(&found);
    buf_fini(&list);
}

/* RESULT is the key of the event that the lookup was queued under, which is the request's
 * ticket. */
static void lookup_timed_out(struct pmi_client *c, struct span tag, struct span result)
{
    request_withdraw_lookup(c, result);
    call_timed_out(c, tag, NO_BYTES);
}

/* Ends a job that tries to connect to another job's port. No answer could ever come, and Open MPI
 * would wait ten minutes for one. */
static bool refuse_other_job(const struct pmi_client *c)
{
    struct error why;

    fail(&why,
         "%s on %s called MPI_Comm_connect with a port of another job, or of one that has ended",
         store_rank_name(c->rank), c->pmi->host_name);
    hint(&why, "Open MPI jobs find each other through their launcher; start both from one command "
               "under `muster --pool`");
    store_fail(c, &why);
    return true;
}

bool pmix_lookup(struct call *call)
{
    read_keys(call, &call->note);

    struct reader keys = reader_of(buf_span(&call->note));
    struct span infos = v21_infos(&call->r);
    bool wait = v21_flag(infos, "pmix.wait");

    if (call->r.failed)
        return true;
    if (wait && !call->client->pmi->shares_names &&
        port_is_foreign(call->client->rank->world, call->client->pmi, reader_bytes(&keys)))
        return refuse_other_job(call->client);
    buf_u8(&call->body, wait ? LOOKUP_WAIT : LOOKUP_NOW);
    buf_add(&call->body, buf_span(&call->note));
    if (!ask_launcher(call, REQUEST_LOOKUP, looked_up))
        return false;
    pending_limit(call->client, wait ? call_timeout(infos) : 0, lookup_timed_out);
    return true;
}

bool pmix_unpublish(struct call *call)
{
    read_keys(call, &call->body);
    return ask_launcher(call, REQUEST_UNPUBLISH, name_changed);
}

static void apply_spawn_info(struct app *app, struct v21_info info)
{
    if (span_skip(&info.key, "pmix."))
        app_set_info(app, info.key, v21_value_string(info.value));
}

static void read_app(struct reader *r, struct span job_infos, struct app *app)
{
    strv_add_take(&app->argv, span_dup(v21_string(r)));
    for (uint64_t i = 0, argc = v21_number(r); i < argc && !r->failed; i++) {
        struct span argument = v21_string(r);

        if (i > 0)
            strv_add_take(&app->argv, span_dup(argument));
    }
    /* Open MPI copies much of the parent's environment into the request, including the variables
     * that tie the parent to its own world. Those are dropped. */
    for (uint32_t left = reader_count(r, 4); left; left--) {
        char *entry = span_dup(v21_string(r));

        if (span_is(env_name(entry), "OMPI_PARENT_PORT") ||
            (span_has(span_of(entry), '=') && !environment_is_wiring(entry)))
            strv_add(&app->env, entry);
        free(entry);
    }

    struct span directory = v21_string(r);
    if (directory.len)
        app->directory = span_dup(directory);

    uint64_t count = v21_number(r);
    reader_require(r, count > 0 && count <= MAX_RANKS && app->argv.v[0][0]);
    app->count = (uint32_t)count;
    for (struct reader infos = reader_of(job_infos); reader_more(&infos);)
        apply_spawn_info(app, v21_info(&infos));
    for (uint64_t left = v21_number(r); left && !r->failed; left--)
        apply_spawn_info(app, v21_info(r));
}

static void spawned(struct pmi_client *c, struct span tag, struct span result)
{
    struct reader r = reader_of(result);
    bool success = reader_u8(&r);
    struct buf name = {0};

    v21_add_string(v21_add_item(&name), r.rest);
    pmix_reply(c, tag, success ? PMIX_SUCCESS : PMIX_ERROR, buf_span(&name));
    buf_fini(&name);
}

bool pmix_spawn(struct call *call)
{
    enum { JOB_INFOS_MAX = 65536 }; /* bytes; the infos are parsed again for each program */
    struct span job_infos = v21_infos(&call->r);
    struct apps apps = {0};

    reader_require(&call->r, job_infos.len <= JOB_INFOS_MAX);
    for (uint32_t left = v21_list(&call->r); left && !call->r.failed; left--)
        read_app(&call->r, job_infos, PUSH(apps.v, apps.count));
    reader_require(&call->r, apps.count > 0);
    apps_encode(&apps, &call->body);
    strv_encode(&(struct strv){0}, &call->body);
    apps_fini(&apps);
    return ask_launcher(call, REQUEST_SPAWN, spawned);
}
