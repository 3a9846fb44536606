/* A fence's way through one node: arrivals go up merged, and the release comes down. */
#include "base/error.h"
#include "base/log.h"
#include "tree/inside.h"

void gather_report_deserter(struct node *node, uint32_t world, uint32_t rank)
{
    struct buf body = {0};

    buf_u32(&body, world);
    buf_u32(&body, rank);
    route_up(node, MSG_DESERTED, buf_span(&body), NO_BYTES);
    buf_fini(&body);
}

static uint32_t members_below(const struct node *node, const struct rank_set *g)
{
    uint32_t members = 0;

    for (size_t i = 0; i < g->count; i++) {
        uint32_t world = g->runs[i].world;
        struct placement_cursor at = {0};
        struct share s;

        if (world >= node->nworlds || (i && world == g->runs[i - 1].world))
            continue;
        while (placement_next(&node->worlds[world]->placement, &at, &s))
            if (s.host == node->self || node_child_for(node, s.host))
                members += rank_set_overlap(g, world, s.first_rank, s.count);
    }
    return members;
}

bool gather_release(struct node *node, struct fence *f, struct span head, struct span body)
{
    struct parcel *p = NULL;
    bool here = false;

    fence_close(&node->fences, f);
    for (size_t i = 0; i < f->nsources; i++) {
        struct neighbour *child = node_child_for(node, f->sources[i]);

        if (child && !p)
            p = parcel_new(MSG_RELEASE, head, body);
        if (child)
            flow_share(node, child, MSG_RELEASE, p);
        here |= f->sources[i] == node->self;
    }
    parcel_drop(p);

    bool valid = !here || route_deliver(node, MSG_RELEASE, head, body);
    fence_free(f);
    return valid;
}

static void complete(struct node *node, struct fence *f)
{
    struct buf head = {0};

    buf_bytes(&head, buf_span(&f->name));
    if (node->root) {
        buf_u32(&head, ++node->fences.released);
        trace("fence %u is complete: %u ranks, %zu bytes", node->fences.released, f->arrived,
              f->data.len);
        gather_release(node, f, buf_span(&head), buf_span(&f->data));
    } else {
        buf_u32(&head, f->arrived);
        flow_send(node, node->parent, MSG_FENCE, buf_span(&head), buf_span(&f->data));
        buf_fini(&f->data);
    }
    buf_fini(&head);
}

static void report_oversize_fence(struct node *node)
{
    struct buf body = {0};
    struct error err;

    fail(&err, "the ranks put more data in one fence than the limit of %d MiB", MESSAGE_MAX >> 20);
    buf_u8(&body, LOSS_NONE);
    error_encode(&err, &body);
    route_up(node, MSG_FAIL, buf_span(&body), NO_BYTES);
    buf_fini(&body);
}

bool gather_arrive(struct node *node, uint32_t source, struct span name, uint32_t ranks,
                   struct span data)
{
    struct fence *f = fence_find(&node->fences, name);

    if (!f) {
        if (!(f = fence_open(&node->fences, name)))
            return false;
        f->expected = members_below(node, &f->group);

        const struct rank_run *gone = fence_deserter(&node->fences, f);
        if (gone)
            gather_report_deserter(node, gone->world, gone->first);
    }
    if (f->data.len + data.len + name.len + 8 > MESSAGE_MAX) {
        report_oversize_fence(node);
        return true;
    }
    if (f->nsources == 0 || f->sources[f->nsources - 1] != source)
        *PUSH(f->sources, f->nsources) = source;
    buf_add(&f->data, data);
    f->arrived += ranks;
    if (f->arrived == f->expected && !node->bereft)
        complete(node, f);
    return true;
}

void node_enter_fence(struct node *node, struct span name, struct span data)
{
    gather_arrive(node, node->self, name, 1, data);
}
