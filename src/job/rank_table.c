#include "job/rank_table.h"

#include <stdio.h>

void roster_init(struct roster *r, const struct hosts *hosts)
{
    *r = (struct roster){.hosts = hosts, .busy = xcalloc(hosts->count, sizeof *r->busy)};
}

void roster_fini(struct roster *r)
{
    for (size_t i = 0; i < r->nworlds; i++)
        free(r->worlds[i].ranks);
    free(r->worlds);
    free(r->busy);
}

void roster_add_world(struct roster *r, const struct world *world)
{
    struct placement_cursor at = {0};

    *PUSH(r->worlds, r->nworlds) = (struct roster_world){
        world, xcalloc(world->size, sizeof(struct rank_record)), 0, 0, NO_RANK, NO_RANK};
    for (struct share s; placement_next(&world->placement, &at, &s);)
        r->busy[s.host] += s.count;
    r->total += world->size;
    r->live += world->size;
}

struct rank_record *roster_find(const struct roster *r, uint32_t world, uint32_t rank)
{
    return world < r->nworlds && rank < r->worlds[world].plan->size ? &r->worlds[world].ranks[rank]
                                                                    : NULL;
}

static uint32_t host_of(const struct roster *r, uint32_t world, uint32_t rank)
{
    return placement_host_of(&r->worlds[world].plan->placement, rank);
}

const char *roster_host(const struct roster *r, uint32_t world, uint32_t rank)
{
    return r->hosts->v[host_of(r, world, rank)].name;
}

const char *roster_name(const struct roster *r, uint32_t world, uint32_t rank)
{
    static char name[MAX_HOST_NAME + 64];

    snprintf(name, sizeof name, "%s on %s", rank_name(world, rank), roster_host(r, world, rank));
    return name;
}

bool roster_note_exit(struct roster *r, const struct rank_exit *e)
{
    struct rank_record *record = roster_find(r, e->world, e->rank);

    if (!record || record->exited)
        return false;
    *record = (struct rank_record){
        record->pid, (uint16_t)e->wait_status, e->flags, true, e->cpu_us, e->peak_bytes};
    r->busy[host_of(r, e->world, e->rank)]--;
    r->live--;

    struct roster_world *w = &r->worlds[e->world];
    uint32_t *example = e->flags & EXIT_JOINED ? &w->a_joiner : &w->an_absentee;
    w->exited++;
    if (e->wait_status == 0 && *example == NO_RANK)
        *example = e->rank;
    return true;
}

bool roster_note_started(struct roster *r, struct reader *message)
{
    uint32_t world = reader_u32(message);

    while (reader_more(message)) {
        struct rank_record *record = roster_find(r, world, reader_u32(message));

        if (!record || record->pid)
            return false;
        record->pid = reader_u32(message);
        r->worlds[world].started++;
    }
    return reader_done(message);
}
