/* The PMIx requests. Each handler reads its fields, and acts only if the reader has not failed.
 * Newer clients append fields, so trailing bytes are no fault. */
#include "pmi/pmix/commands.h"

#include "base/env.h"
#include "base/log.h"
#include "job/environment.h"
#include "pmi/deaths.h"
#include "pmi/fence.h"
#include "pmi/fields.h"
#include "pmi/modex.h"
#include "pmi/pmix/codec.h"
#include "pmi/pmix/jobinfo.h"
#include "pmi/pmix/reply.h"

enum { TAG_SIZE = 4, SCOPE_NEAR = 1, SCOPE_FAR = 2, PERSIST_FIRST_READ = 1 };

struct call {
    struct pmi_client *client;
    struct span tag;
    struct reader r;
    struct error *err;
    struct buf body, note; /* scratch space, freed after the handler */
    struct rank_set group;
};

typedef bool handler(struct call *call);

static bool succeed(struct call *call)
{
    pmix_reply(call->client, call->tag, PMIX_SUCCESS, NO_BYTES);
    return true;
}

static bool refuse(struct call *call)
{
    pmix_reply(call->client, call->tag, PMIX_NOT_SUPPORTED, NO_BYTES);
    return true;
}

static bool ignore(struct call *call)
{
    return true; /* a reply would make the client complain */
}

static bool on_job_info(struct call *call)
{
    const struct pmi_rank *self = call->client->rank;

    jobinfo_add(call->client->pmi, self->world, self, &call->body);
    pmix_send(call->client, call->tag, buf_span(&call->body));
    return true;
}

/* No reply: the rank would exit at once, and its peers' deaths could outrun the cause. */
static bool on_abort(struct call *call)
{
    uint32_t code = reader_u32(v21_item(&call->r));
    struct span text = v21_string(v21_item(&call->r));

    if (!call->r.failed)
        request_abort(call->client, code, span_is(text, "N/A") ? NO_BYTES : text);
    return true;
}

static bool on_commit(struct call *call)
{
    struct span scopes[3] = {NO_BYTES, NO_BYTES, NO_BYTES};

    while (reader_more(&call->r)) {
        uint8_t scope = reader_u8(v21_item(&call->r));

        reader_u8(v21_item(&call->r)); /* the buffer's type */
        scopes[scope < LENGTH(scopes) ? scope : 0] = v21_bytes(&call->r);
    }
    if (call->r.failed)
        return true;
    modex_commit(call->client, scopes[SCOPE_NEAR], scopes[SCOPE_FAR]);
    return succeed(call);
}

/* Reads a list of procs into the call's group. An empty list is the caller's own world. */
static bool read_group(struct call *call)
{
    const struct world *own = call->client->rank->world->plan;
    uint32_t count = v21_list(&call->r);

    if (count == 0)
        rank_set_add(&call->group, own->id, 0, own->size);
    while (count--) {
        const struct pmi_world *w = store_world_named(call->client->pmi, v21_string(&call->r));
        uint32_t rank = reader_u32(&call->r);

        if (call->r.failed)
            return true;
        if (!w || (rank != V21_WHOLE_JOB && rank >= w->plan->size))
            return fail(call->err,
                        "it names a process that is not in this job, or whose world has ended");
        if (rank == V21_WHOLE_JOB)
            rank_set_add(&call->group, w->plan->id, 0, w->plan->size);
        else
            rank_set_add(&call->group, w->plan->id, rank, 1);
    }
    rank_set_normalize(&call->group);
    return true;
}

static void fenced(struct pmi_client *c, struct span tag, struct span result)
{
    pmix_reply(c, tag, PMIX_SUCCESS, NO_BYTES);
}

static bool on_fence(struct call *call)
{
    if (!read_group(call))
        return false;

    bool collect = v21_flag(v21_infos(&call->r), "pmix.collect");
    return call->r.failed ||
           fence_enter(call->client, (struct fence_entry){&call->group, .collect = collect}, fenced,
                       call->tag, call->err);
}

static bool on_disconnect(struct call *call)
{
    return read_group(call) &&
           (call->r.failed ||
            fence_enter(call->client, (struct fence_entry){&call->group, SPAN("disconnect")},
                        fenced, call->tag, call->err));
}

/* NOTE is the tag, then the other worlds. */
static void connected(struct pmi_client *c, struct span note, struct span result)
{
    struct span tag = span_take(&note, TAG_SIZE);
    struct buf items = {0}, info = {0};

    for (struct reader r = reader_of(note); reader_more(&r); buf_clear(&info)) {
        const struct pmi_world *w = store_world(c->pmi, reader_u32(&r));

        if (!w)
            continue;
        jobinfo_add(c->pmi, w, NULL, &info);
        v21_add_bytes(v21_add_item(&items), buf_span(&info));
    }
    pmix_reply(c, tag, PMIX_SUCCESS, buf_span(&items));
    buf_fini(&items);
    buf_fini(&info);
}

static bool on_connect(struct call *call)
{
    const struct rank_set *g = &call->group;

    if (!read_group(call))
        return false;
    buf_add(&call->note, call->tag);
    for (size_t i = 0; i < g->count; i++)
        if (g->runs[i].world != call->client->rank->world->plan->id &&
            (i == 0 || g->runs[i].world != g->runs[i - 1].world))
            buf_u32(&call->note, g->runs[i].world);
    return call->r.failed ||
           fence_enter(call->client, (struct fence_entry){g, SPAN("connect"), .collect = true},
                       connected, buf_span(&call->note), call->err);
}

/* NOTE is the tag, then the list of members as it came. The fence's number is the new context. */
static void constructed(struct pmi_client *c, struct span note, struct span result)
{
    struct span tag = span_take(&note, TAG_SIZE);
    struct reader serial = reader_of(result);
    struct buf rest = {0};

    if (c->version >= 0x040204)
        buf_add(&rest, note);
    if (c->version >= 0x060000)
        buf_u8(v21_add_item(&rest), true);
    v21_add_size(v21_add_item(&rest), UINT32_MAX - reader_u32(&serial));
    pmix_reply(c, tag, PMIX_SUCCESS, buf_span(&rest));
    buf_fini(&rest);
}

static bool on_group_construct(struct call *call)
{
    buf_puts(&call->body, "group ");
    buf_add(&call->body, v21_string(v21_item(&call->r)));

    struct span members = call->r.rest;
    if (!read_group(call))
        return false;
    members.len -= call->r.rest.len;
    buf_add(&call->note, call->tag);
    buf_add(&call->note, members);
    return call->r.failed || fence_enter(call->client,
                                         (struct fence_entry){&call->group, buf_span(&call->body),
                                                              .collect = true, .numbered = true},
                                         constructed, buf_span(&call->note), call->err);
}

/* NOTE is the tag, the world and the rank. */
static void answer_get(struct pmi_client *c, struct span note, struct span result)
{
    struct reader r = reader_of(note);
    struct span tag = reader_take(&r, TAG_SIZE);
    const struct pmi_world *w = store_world(c->pmi, reader_u32(&r));
    uint32_t rank = reader_u32(&r);
    struct buf items = {0};
    bool found = w && jobinfo_add_peer(c->pmi, w, rank, &items);

    /* A rank asks for each of its local peers in turn, so spare it the other round trips. */
    if (found && w == c->rank->world && !c->has_local_peers && store_local_rank(w, rank)) {
        c->has_local_peers = true;
        for (const struct pmi_rank *peer = w->ranks; peer < w->ranks + w->nranks; peer++)
            if (peer->rank != rank && peer != c->rank)
                jobinfo_add_peer(c->pmi, w, peer->rank, &items);
    }
    pmix_reply(c, tag, found ? PMIX_SUCCESS : PMIX_NOT_FOUND, buf_span(&items));
    buf_fini(&items);
}

static bool on_get(struct call *call)
{
    struct pmi_client *c = call->client;
    const struct pmi_world *w = store_world_named(c->pmi, v21_string(v21_item(&call->r)));
    uint32_t rank = reader_u32(v21_item(&call->r));
    bool immediate = v21_flag(v21_infos(&call->r), "pmix.immediate");
    struct record record;

    if (call->r.failed)
        return true;
    if (!w || rank >= w->plan->size) {
        pmix_reply(c, call->tag, PMIX_NOT_FOUND, NO_BYTES);
        return true;
    }
    buf_add(&call->note, call->tag);
    buf_u32(&call->note, w->plan->id);
    buf_u32(&call->note, rank);
    if (!immediate && !modex_get(c->pmi, w, rank, &record))
        return modex_await(c, w, rank, answer_get, buf_span(&call->note), call->err);
    answer_get(c, buf_span(&call->note), NO_BYTES);
    return true;
}

static bool on_finalize(struct call *call)
{
    call->client->rank->phase = PHASE_FINALIZED;
    return succeed(call);
}

static bool ask_launcher(struct call *call, enum request_kind kind, resume_fn *resume)
{
    return call->r.failed ||
           request_send(call->client, kind, buf_span(&call->body), resume, call->tag, call->err);
}

static void name_changed(struct pmi_client *c, struct span tag, struct span result)
{
    pmix_reply(c, tag, result.len && result.ptr[0] ? PMIX_SUCCESS : PMIX_ERROR, NO_BYTES);
}

static bool on_publish(struct call *call)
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
        v21_add_string(&found, reader_bytes(&r)); /* who published it */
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

static bool on_lookup(struct call *call)
{
    read_keys(call, &call->note);
    buf_u8(&call->body, v21_flag(v21_infos(&call->r), "pmix.wait"));
    buf_add(&call->body, buf_span(&call->note));
    return ask_launcher(call, REQUEST_LOOKUP, looked_up);
}

static bool on_unpublish(struct call *call)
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
    /* The library copies much of the parent's environment, its wiring included. */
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

static bool on_spawn(struct call *call)
{
    enum { JOB_INFOS_MAX = 65536 }; /* they are read again for each program */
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

/* Open MPI 5 prints nothing itself: its error messages come this way. */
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
    return succeed(call);
}

/* No codes means all. The reply goes first, since the handler is not in place before it. */
static bool on_register_events(struct call *call)
{
    uint32_t count = v21_list(&call->r);
    bool deaths = count == 0;

    while (count--)
        deaths |= reader_u32(&call->r) == (uint32_t)PMIX_DIED;
    succeed(call);
    if (deaths)
        deaths_subscribe(call->client);
    return true;
}

static const struct {
    const char *name;
    handler *handle;
} commands[] = {
    [0] = {"job info", on_job_info},
    [1] = {"abort", on_abort},
    [2] = {"commit", on_commit},
    [3] = {"fence", on_fence},
    [4] = {"get", on_get},
    [5] = {"finalize", on_finalize},
    [6] = {"publish", on_publish},
    [7] = {"lookup", on_lookup},
    [8] = {"unpublish", on_unpublish},
    [9] = {"spawn", on_spawn},
    [10] = {"connect", on_connect},
    [11] = {"disconnect", on_disconnect},
    [12] = {"notify", succeed},
    [13] = {"register events", on_register_events},
    [14] = {"deregister events", ignore},
    [15] = {"query", refuse},
    [16] = {"log", on_log},
    [18] = {"job control", refuse}, /* asks us to delete files, which go with the job's directory */
    [24] = {"group construct", on_group_construct},
    [28] = {"group destruct", succeed},
};

bool pmix_serve(struct pmi_client *c, struct span tag, struct span request, struct error *err)
{
    struct call call = {c, tag, reader_of(request), .err = err};
    uint8_t number = reader_u8(v21_item(&call.r));

    if (call.r.failed)
        return fail(err, "it does not start with a command");
    if (number >= LENGTH(commands) || !commands[number].handle) {
        if (!c->rank->warned)
            notice("%s on %s asked for PMIx command %u, which muster does not support",
                   store_rank_name(c->rank), c->pmi->host_name, number);
        c->rank->warned = true;
        return refuse(&call);
    }

    bool served = commands[number].handle(&call);
    buf_fini(&call.body);
    buf_fini(&call.note);
    rank_set_fini(&call.group);
    if (served && call.r.failed)
        return fail(err, "its %s is malformed, or nests values deeper than the limit of %d",
                    commands[number].name, V21_DEPTH_MAX);
    return served;
}
