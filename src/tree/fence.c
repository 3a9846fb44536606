#include "tree/fence.h"

#include "base/log.h"
#include "placement/host_set.h"
#include "placement/rank_set.h"

enum { RECENT_BYTES_MAX = 64 << 20, RECENT_MAX = 1024 };

struct member_host {
    uint32_t host;
    /* The host's live members that have yet to enter. This host's count falls rank by rank; another
     * host's count drops to 0 when its arrival comes. */
    uint32_t missing;
    bool arrived;
};

struct fence {
    struct list_link link;
    struct buf name;
    struct rank_set members;
    struct member_host *hosts; /* the members' hosts at or below this node, sorted */
    size_t nhosts, awaited;
    bool completes_here, at_launcher;
    struct buf data;
    uint32_t *sources; /* who awaits the release: this host, or children by first host */
    size_t nsources;
    struct rank_set entered; /* the members on this host that have entered, in order of entry */
};

struct recent_release {
    struct list_link link;
    struct buf name;
    uint32_t scope; /* the members' world if they share one, else their job, else 0 */
    struct shared_message *message;
};

static void fence_free(struct fence *f)
{
    buf_fini(&f->name);
    rank_set_fini(&f->members);
    rank_set_fini(&f->entered);
    buf_fini(&f->data);
    free(f->hosts);
    free(f->sources);
    free(f);
}

static void close_fence(struct fences *all, struct fence *f)
{
    list_remove(&all->open, &f->link);
    table_remove(&all->by_name, buf_span(&f->name));
}

static void forget_release(struct fences *all, struct recent_release *r)
{
    list_remove(&all->recent, &r->link);
    all->recent_bytes -= r->message->bytes.len;
    shared_message_drop(r->message);
    buf_fini(&r->name);
    free(r);
}

static uint32_t scope_of(const struct rank_set *members)
{
    uint32_t first = members->runs[0].world, last = members->runs[members->count - 1].world;

    return first == last ? first : job_of(first) == job_of(last) ? job_of(first) : 0;
}

static void keep_release(struct fences *all, const struct fence *f, struct shared_message *message)
{
    struct recent_release *kept = NEW(struct recent_release);

    LIST_FOR_EACH (r, &all->recent, struct recent_release, link) {
        if (all->recent.count < RECENT_MAX && all->recent_bytes < RECENT_BYTES_MAX)
            break;
        forget_release(all, r);
    }
    buf_add(&kept->name, buf_span(&f->name));
    kept->scope = scope_of(&f->members);
    kept->message = message;
    message->references++;
    all->recent_bytes += message->bytes.len;
    list_append(&all->recent, &kept->link);
}

static bool release_again(struct fences *all, struct neighbour *child, struct span name)
{
    LIST_FOR_EACH (r, &all->recent, struct recent_release, link) {
        if (span_equal(buf_span(&r->name), name)) {
            neighbours_share(all->neighbours, child, r->message);
            return true;
        }
    }
    return false;
}

void fences_fini(struct fences *all)
{
    LIST_FOR_EACH (r, &all->recent, struct recent_release, link)
        forget_release(all, r);
    LIST_FOR_EACH (f, &all->open, struct fence, link)
        fence_free(f);
    table_fini(&all->by_name, NULL);
}

static bool is_below(const struct fences *all, uint32_t host)
{
    return all->self == NO_HOST || host == all->self || neighbours_route(all->neighbours, host);
}

static int by_host(const void *a, const void *b)
{
    uint32_t x = ((const struct member_host *)a)->host, y = ((const struct member_host *)b)->host;

    return x < y ? -1 : x > y;
}

static struct member_host *find_host(const struct fence *f, uint32_t host)
{
    struct member_host key = {host};

    return f->nhosts ? bsearch(&key, f->hosts, f->nhosts, sizeof key, by_host) : NULL;
}

static void merge_hosts(struct fence *f)
{
    size_t kept = 0;

    if (f->nhosts)
        qsort(f->hosts, f->nhosts, sizeof *f->hosts, by_host);
    for (size_t i = 0; i < f->nhosts; i++) {
        if (kept && f->hosts[kept - 1].host == f->hosts[i].host)
            f->hosts[kept - 1].missing += f->hosts[i].missing;
        else
            f->hosts[kept++] = f->hosts[i];
    }
    f->nhosts = f->awaited = kept;
}

static void report_deserter(const struct fences *all, uint32_t world, uint32_t rank)
{
    message_send(all->own, &(struct message){MSG_DESERTED, world, .rank = rank});
}

/* Adds to F the hosts, at or below this node, of F's members in world W. Returns the number of
 * those members, dead ones included. */
static uint64_t add_members_of(const struct fences *all, struct fence *f,
                               const struct node_world *w)
{
    struct placement_cursor at = {0};
    uint64_t below = 0;

    /* Report members that have already exited before counting, because at the launcher such a
     * report may mark the rank dead at once. */
    for (size_t i = 0; i < w->nexited; i++)
        if (!(w->dead && w->dead[w->exited[i]]) &&
            rank_set_overlap(&f->members, w->plan->id, w->exited[i], 1))
            report_deserter(all, w->plan->id, w->exited[i]);
    for (struct share s; placement_next(&w->plan->placement, &at, &s);) {
        uint32_t count = rank_set_overlap(&f->members, w->plan->id, s.first_rank, s.count);

        if (!count || !is_below(all, s.host))
            continue;
        below += count;
        for (uint32_t rank = s.first_rank; w->dead && rank < s.first_rank + s.count; rank++)
            count -= w->dead[rank] && rank_set_overlap(&f->members, w->plan->id, rank, 1);
        if (count)
            *PUSH(f->hosts, f->nhosts) = (struct member_host){s.host, count};
    }
    return below;
}

/* Finds or creates the fence that ENTRY names. Returns NULL if the name is malformed, or refers to
 * a world that has been forgotten since the entry was sent. */
static struct fence *open_fence(struct fences *all, const struct msg_fence *entry)
{
    struct fence *f = table_get(&all->by_name, entry->name);
    uint64_t members = 0, below = 0;

    if (f)
        return f;
    f = NEW(struct fence);

    bool valid = fence_name_decode(&f->members, entry->name);
    for (size_t i = 0; valid && i < f->members.count; i++) {
        const struct rank_run *run = &f->members.runs[i];
        const struct node_world *w = node_worlds_find(all->worlds, run->world);

        valid = w;
        members += run->count;
        if (w && (i == 0 || run[-1].world != run->world))
            below += add_members_of(all, f, w);
    }
    if (!valid) {
        fence_free(f);
        return NULL;
    }
    merge_hosts(f);
    f->at_launcher = entry->at_launcher;
    bool alone = f->nhosts == 1 && f->hosts[0].host == all->self;
    f->completes_here =
        all->self == NO_HOST || (below == members && !f->at_launcher && (alone || !all->reliable));
    buf_add(&f->name, entry->name);
    list_append(&all->open, &f->link);
    table_put(&all->by_name, entry->name, f);
    return f;
}

static void release(struct fences *all, struct fence *f, const struct message *m)
{
    struct shared_message *shared = NULL;
    bool here = false;

    close_fence(all, f);
    for (size_t i = 0; i < f->nsources; i++) {
        struct neighbour *child = neighbours_route(all->neighbours, f->sources[i]);

        if (child && !shared)
            shared = shared_message_new(m);
        if (child)
            neighbours_share(all->neighbours, child, shared);
        here |= f->sources[i] == all->self;
    }
    if (shared && all->reliable && all->self == NO_HOST)
        keep_release(all, f, shared);
    shared_message_drop(shared);
    if (here)
        message_send(all->own, m);
    fence_free(f);
}

static void complete(struct fences *all, struct fence *f)
{
    struct span name = buf_span(&f->name), data = buf_span(&f->data);
    struct buf hosts = {0};

    if (f->completes_here) {
        all->released++;
        trace("fence %u is complete: %zu hosts, %zu bytes", all->released, f->nhosts, data.len);
        release(all, f, &(struct message){MSG_RELEASE, .release = {name, all->released, data}});
        return;
    }
    for (size_t i = 0; i < f->nhosts; i++)
        if (f->hosts[i].arrived)
            host_set_add(&hosts, f->hosts[i].host, 1);
    if (hosts.len)
        neighbours_send(all->neighbours, all->neighbours->parent,
                        &(struct message){MSG_FENCE, .hosts = buf_span(&hosts),
                                          .fence = {name, f->at_launcher, data}});
    buf_fini(&hosts);
    if (!all->reliable)
        buf_fini(&f->data);
}

/* Adds SOURCE's data to the fence. If that would exceed the size limit, fails the job and returns
 * false. */
static bool add_data(struct fences *all, struct fence *f, uint32_t source, struct span data)
{
    enum { ROOM_FOR_THE_REST = 1 << 20 };
    struct error err;

    if (f->data.len + data.len + f->name.len > MESSAGE_MAX - ROOM_FOR_THE_REST) {
        fail(&err, "the ranks exchanged more data at once through muster than the limit of %d MiB",
             MESSAGE_MAX >> 20);
        message_send(all->own, &(struct message){MSG_FAIL, f->members.runs[0].world,
                                                 .error = error_text_of(&err)});
        return false;
    }
    if (f->nsources == 0 || f->sources[f->nsources - 1] != source)
        *PUSH(f->sources, f->nsources) = source;
    buf_add(&f->data, data);
    return true;
}

/* Returns true if H was the last host that this node waited for. */
static bool stop_waiting_for(struct fence *f, struct member_host *h, bool arrived)
{
    if (!h || h->missing == 0)
        return false;
    h->missing = 0;
    h->arrived = arrived;
    return --f->awaited == 0;
}

/* Counts one of H's ranks as no longer missing. Returns true if it was the last rank that this node
 * waited for. */
static bool count_down(struct fence *f, struct member_host *h, bool is_arrival)
{
    if (!h || h->missing <= 1)
        return stop_waiting_for(f, h, is_arrival);
    h->missing--;
    return false;
}

static bool is_dead(const struct fences *all, uint32_t world, uint32_t rank)
{
    const struct node_world *w = node_worlds_find(all->worlds, world);

    return w && w->dead && rank < w->plan->size && w->dead[rank];
}

void fences_enter(struct fences *all, const struct message *entry)
{
    struct fence *f =
        is_dead(all, entry->world, entry->fence.rank) ? NULL : open_fence(all, &entry->fence);
    struct member_host *self = f ? find_host(f, all->self) : NULL;

    if (!self || !add_data(all, f, all->self, entry->fence.data))
        return;
    rank_set_add(&f->entered, entry->world, entry->fence.rank, 1);
    if (count_down(f, self, true))
        complete(all, f);
}

bool fences_take_arrival(struct fences *all, struct neighbour *child, const struct message *m)
{
    struct host_cursor at = host_set_between(m->hosts, child->first, child->end);
    bool is_new = !table_get(&all->by_name, m->fence.name), last = false;

    if (is_new && release_again(all, child, m->fence.name))
        return true;

    struct fence *f = open_fence(all, &m->fence);
    if (!f || !add_data(all, f, child->first, m->fence.data))
        return true;
    for (uint32_t host; host_set_next(&at, &host);)
        last |= stop_waiting_for(f, find_host(f, host), true);
    if (last) {
        complete(all, f);
        /* The members that entered have all died since. */
    } else if (is_new && f->awaited == f->nhosts) {
        close_fence(all, f);
        fence_free(f);
    }
    return m->hosts.len;
}

void fences_take_release(struct fences *all, const struct message *m)
{
    struct fence *f = table_get(&all->by_name, m->release.name);

    if (f)
        release(all, f, m);
}

void fences_note_exit(struct fences *all, uint32_t world, uint32_t rank)
{
    struct node_world *w = node_worlds_find(all->worlds, world);

    if (!w || rank >= w->plan->size || is_dead(all, world, rank))
        return;
    *PUSH(w->exited, w->nexited) = rank;
    LIST_FOR_EACH (f, &all->open, struct fence, link) {
        if (rank_set_overlap(&f->members, world, rank, 1)) {
            report_deserter(all, world, rank);
            return;
        }
    }
}

static bool has_entered(const struct fence *f, uint32_t world, uint32_t rank)
{
    for (size_t i = 0; i < f->entered.count; i++)
        if (f->entered.runs[i].world == world && f->entered.runs[i].first == rank)
            return true;
    return false;
}

static void go_on_without(struct fences *all, const struct world *world, uint32_t rank)
{
    uint32_t host = placement_host_of(&world->placement, rank);

    LIST_FOR_EACH (f, &all->open, struct fence, link)
        if (rank_set_overlap(&f->members, world->id, rank, 1) && !has_entered(f, world->id, rank) &&
            count_down(f, find_host(f, host), host == all->self && f->entered.count))
            complete(all, f);
}

void fences_note_death(struct fences *all, uint32_t world, const struct msg_death *death)
{
    struct node_world *w = node_worlds_find(all->worlds, world);

    if (!w || (uint64_t)death->rank + death->count > w->plan->size)
        return;
    if (!w->dead)
        w->dead = xcalloc(w->plan->size, sizeof *w->dead);
    for (uint32_t rank = death->rank; rank < death->rank + death->count; rank++) {
        if (w->dead[rank])
            continue;
        w->dead[rank] = true;
        go_on_without(all, w->plan, rank);
    }
}

void fences_resend(struct fences *all)
{
    LIST_FOR_EACH (f, &all->open, struct fence, link)
        if (f->awaited == 0)
            complete(all, f);
}

/* Stops waiting for hosts that are no longer below this node. The launcher still waits for those
 * hosts, so a fence never completes without them. */
void fences_note_unrouted(struct fences *all)
{
    LIST_FOR_EACH (f, &all->open, struct fence, link) {
        bool last = false;

        for (struct member_host *h = f->hosts; h < f->hosts + f->nhosts; h++) {
            if (is_below(all, h->host))
                continue;
            f->completes_here = false;
            last |= stop_waiting_for(f, h, false);
        }
        if (last)
            complete(all, f);
    }
}

void fences_forget(struct fences *all, uint32_t world_or_job)
{
    LIST_FOR_EACH (r, &all->recent, struct recent_release, link)
        if (world_is_within(r->scope, world_or_job))
            forget_release(all, r);
    LIST_FOR_EACH (f, &all->open, struct fence, link) {
        for (size_t i = 0; i < f->members.count; i++) {
            if (world_is_within(f->members.runs[i].world, world_or_job)) {
                close_fence(all, f);
                fence_free(f);
                break;
            }
        }
    }
}
