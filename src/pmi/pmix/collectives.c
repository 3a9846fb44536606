#include "pmi/pmix/collectives.h"

#include "pmi/fence.h"
#include "pmi/modex.h"
#include "pmi/pmix/jobinfo.h"

/* Reads a list of procs into the call's group. An empty list is the caller's own world. */
static bool read_group(struct call *call)
{
    const struct world *own = call->client->rank->world->plan;
    uint32_t count = v21_list(&call->r);

    if (count == 0)
        rank_set_add(&call->group, own->id, 0, own->size);
    while (count--) {
        const struct pmi_world *w = call_world(call, v21_string(&call->r));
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

bool pmix_fence(struct call *call)
{
    if (!read_group(call))
        return false;

    bool collect = v21_flag(v21_infos(&call->r), "pmix.collect");
    return call->r.failed ||
           fence_enter(call->client,
                       (struct fence_entry){.members = &call->group, .collect = collect}, fenced,
                       call->tag, call->err);
}

bool pmix_disconnect(struct call *call)
{
    return read_group(call) &&
           (call->r.failed ||
            fence_enter(call->client,
                        (struct fence_entry){.members = &call->group, .tag = SPAN("disconnect")},
                        fenced, call->tag, call->err));
}

/* Answers a connect. NOTE holds the request's tag, then the ids of the other worlds. */
static void connected(struct pmi_client *c, struct span note, struct span result)
{
    struct span tag = span_take(&note, TAG_SIZE);
    struct buf items = {0}, info = {0};

    for (struct reader r = reader_of(note); reader_more(&r); buf_clear(&info)) {
        struct pmi_world *w = store_world(c->pmi, reader_u32(&r));

        if (!w)
            continue;
        store_learn_locality(c->pmi, w);
        jobinfo_add(c->pmi, w, NULL, &info);
        v21_add_bytes(v21_add_item(&items), buf_span(&info));
    }
    pmix_reply(c, tag, PMIX_SUCCESS, buf_span(&items));
    buf_fini(&items);
    buf_fini(&info);
}

bool pmix_connect(struct call *call)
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
           fence_enter(call->client,
                       (struct fence_entry){.members = g, .tag = SPAN("connect"), .collect = true},
                       connected, buf_span(&call->note), call->err);
}

/* Answers a group construct. NOTE holds the request's tag, then the list of members as the client
 * sent it. The group's context id is derived from the fence's serial number in RESULT. */
static void constructed(struct pmi_client *c, struct span note, struct span result)
{
    struct span tag = span_take(&note, TAG_SIZE);
    struct reader serial = reader_of(result);
    struct buf rest = {0};

    if (c->version >= 0x040204)
        buf_add(&rest, note);
    if (c->version >= 0x060000)
        buf_u8(v21_add_item(&rest), true);
    v21_add_size(v21_add_item(&rest), pmix_context_of(reader_u32(&serial)));
    pmix_reply(c, tag, PMIX_SUCCESS, buf_span(&rest));
    buf_fini(&rest);
}

bool pmix_group_construct(struct call *call)
{
    buf_puts(&call->body, "group ");
    buf_add(&call->body, v21_string(v21_item(&call->r)));

    struct span members = call->r.rest;
    if (!read_group(call))
        return false;
    members.len -= call->r.rest.len;
    buf_add(&call->note, call->tag);
    buf_add(&call->note, members);

    struct span own;
    if (v21_find(v21_infos(&call->r), "pmix.grp.info", &own) && !call->r.failed &&
        !modex_put_group_info(call->client->rank, own, call->err))
        return false;
    return call->r.failed || fence_enter(call->client,
                                         (struct fence_entry){.members = &call->group,
                                                              .tag = buf_span(&call->body),
                                                              .collect = true,
                                                              .numbered = true},
                                         constructed, buf_span(&call->note), call->err);
}
