#include "pool/lease_hosts.h"

#include "placement/host_set.h"
#include "tree/recent.h"

static int by_host(const void *a, const void *b)
{
    uint32_t x = ((const struct member *)a)->host, y = ((const struct member *)b)->host;

    return x < y ? -1 : x > y;
}

struct member *lease_find_member(const struct lease *l, uint32_t host)
{
    struct member key = {.host = host};

    return l->nmembers ? bsearch(&key, l->members, l->nmembers, sizeof key, by_host) : NULL;
}

void lease_add_own_hosts(struct lease *l)
{
    for (uint32_t i = 0; i < l->portions.count; i++)
        *PUSH(l->members, l->nmembers) =
            (struct member){.host = l->portions.v[i].host, .own_number = i};
    qsort(l->members, l->nmembers, sizeof *l->members, by_host);
}

void lease_send_to_members(const struct lease *l, struct message m, const struct span *own)
{
    struct buf hosts = {0};

    for (const struct member *each = l->members; each < l->members + l->nmembers; each++)
        host_set_add(&hosts, each->host,
                     !each->is_lost && (!own || host_set_has(*own, each->own_number)));
    m.hosts = buf_span(&hosts);
    message_send(l->all->tree, &m);
    buf_fini(&hosts);
}

void lease_announce_empty_job(const struct lease *l)
{
    struct buf config = {0}, hosts = {0};

    for (const struct member *each = l->members; each < l->members + l->nmembers; each++)
        host_set_add(&hosts, each->host,
                     !each->is_lost && (each->own_number == NO_HOST || l->state == LEASE_ENDING));
    job_config_encode(&(struct job_config){0}, &config);
    message_send(l->all->tree, &(struct message){.type = MSG_JOB,
                                                 .world = l->id,
                                                 .hosts = buf_span(&hosts),
                                                 .payload = buf_span(&config)});
    buf_fini(&config);
    buf_fini(&hosts);
}

static void announce_worlds(const struct lease *l)
{
    for (size_t i = 0; i < l->nworlds; i++)
        lease_send_to_members(l, message_of_world(node_world(l->all->root, l->worlds[i])), NULL);
}

void lease_add_hosts_of(struct lease *l, const struct lease *other)
{
    struct member *added = NULL;
    size_t count = 0;

    for (size_t i = 0; i < other->portions.count; i++)
        if (!lease_find_member(l, other->portions.v[i].host) &&
            !lease_find_member(other, other->portions.v[i].host)->is_lost)
            *PUSH(added, count) =
                (struct member){.host = other->portions.v[i].host, .own_number = NO_HOST};
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        *PUSH(l->members, l->nmembers) = added[i];
    qsort(l->members, l->nmembers, sizeof *l->members, by_host);
    lease_announce_empty_job(l);
    announce_worlds(l);
    free(added);
}

/* Remembers a MSG_FORGET, to repeat it if HOST re-attaches. A detached host can miss that message
 * only for jobs that it knew at one time: one for each slot, and the jobs that those have connected
 * to. */
static void note_forgotten(struct leases *all, uint32_t host, uint32_t job)
{
    enum { JOBS_MET_MAX = 32 };
    struct buf *jobs = &all->forgotten[host];

    if (jobs->len / sizeof job >= all->slots.v[host].all.slots + JOBS_MET_MAX)
        buf_consume(jobs, sizeof job);
    buf_u32(jobs, job);
}

void lease_forget(struct lease *l, uint32_t world_or_job)
{
    struct leases *all = l->all;
    struct buf everywhere = {0};

    for (size_t i = l->nworlds; i--;) {
        if (!world_is_within(l->worlds[i], world_or_job))
            continue;
        names_forget_world(&all->names.names, l->worlds[i]);
        if (node_world(all->root, l->worlds[i])->index == 0)
            name_service_unpublish_all(&all->names, l->id);
        l->worlds[i] = l->worlds[--l->nworlds];
    }
    for (size_t i = 0; all->forgotten && world_or_job == l->id && i < l->nmembers; i++)
        note_forgotten(all, l->members[i].host, l->id);
    if (!l->rerouted) {
        lease_send_to_members(l, (struct message){.type = MSG_FORGET, .world = world_or_job}, NULL);
        return;
    }
    host_set_add(&everywhere, 0, (uint32_t)all->slots.count);
    message_send(all->tree, &(struct message){.type = MSG_FORGET,
                                              .world = world_or_job,
                                              .hosts = buf_span(&everywhere)});
    buf_fini(&everywhere);
}

static bool has_any(const struct lease *l, struct span hosts)
{
    for (const struct member *each = l->members; each < l->members + l->nmembers; each++)
        if (host_set_has(hosts, each->host))
            return true;
    return false;
}

void leases_note_unrouted(struct leases *all, struct span hosts)
{
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        l->rerouted |= all->forgotten && has_any(l, hosts);
}

static void forget_again(const struct leases *all, uint32_t host)
{
    struct buf only = {0};

    host_set_add(&only, host, 1);
    for (struct reader r = reader_of(buf_span(&all->forgotten[host])); reader_more(&r);) {
        uint32_t job = reader_u32(&r);

        if (!leases_find(all, job))
            message_send(
                all->tree,
                &(struct message){.type = MSG_FORGET, .world = job, .hosts = buf_span(&only)});
    }
    buf_fini(&only);
}

/* Repeats the lease's own messages. The job repeats its messages when it gets MSG_REATTACHED. */
static void resend(struct lease *l)
{
    lease_announce_empty_job(l);
    lease_send_to_members(
        l, (struct message){.type = MSG_PAUSE, .world = l->id, .pause = {l->paused}}, NULL);
    if (l->state == LEASE_ENDING)
        lease_send_to_members(l, (struct message){.type = MSG_END, .world = l->id, .end = l->end},
                              NULL);
    else if (l->nmembers > l->portions.count)
        announce_worlds(l);
    if (l->releasing) {
        lease_send_to_members(l, (struct message){.type = MSG_NO_FETCH, .world = l->id}, NULL);
        return;
    }
    l->resends_owed++;
    l->ops->deliver(l->ctx,
                    &(struct message){.type = MSG_REATTACHED, .world = l->id, .host = NO_HOST});
}

void leases_take_reattached(struct leases *all, struct span hosts)
{
    struct host_cursor at = host_set_all(hosts);
    struct message reply;

    for (uint32_t host; host_set_next(&at, &host);)
        forget_again(all, host);
    LIST_FOR_EACH (l, &all->active, struct lease, link)
        if (l->state >= LEASE_ANNOUNCED && has_any(l, hosts))
            resend(l);
    for (struct reader r = reader_of(buf_span(&all->replies)); recent_next(&r, &reply);)
        if (host_set_has(hosts, reply.host))
            message_send(all->tree, &reply);
}
