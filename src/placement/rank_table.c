#include "placement/rank_table.h"

#include <stdio.h>
#include <string.h>

void rank_table_init(struct rank_table *t, const struct hosts *hosts)
{
    *t = (struct rank_table){.hosts = hosts};
}

void rank_table_fini(struct rank_table *t)
{
    for (struct world_record *w = rank_table_first(t), *next; w; w = next) {
        next = rank_table_next(w);
        rank_table_remove(t, w);
    }
    table_fini(&t->by_id, NULL);
    free(t->loads);
    free(t->deaths);
}

struct world_record *rank_table_add_take(struct rank_table *t, struct world *world)
{
    struct world_record *w = NEW(struct world_record);
    struct placement_cursor at = {0};

    *w = (struct world_record){.plan = world, .live = world->size};
    w->ranks = xcalloc(world->size, sizeof *w->ranks);
    w->a_joiner = w->an_absentee = w->a_deserter = NO_RANK;
    list_append(&t->worlds, &w->link);
    table_put(&t->by_id, BYTES_OF(world->id), w);

    while (t->nloads < t->hosts->count)
        PUSH(t->loads, t->nloads);
    for (struct share s; placement_next(&world->placement, &at, &s);) {
        t->loads[s.host].busy += s.count;
        t->loads[s.host].used = true;
    }
    if (world_is_helpers(world)) {
        t->live_helpers += world->size;
    } else {
        t->total += world->size;
        t->live += world->size;
    }
    return w;
}

static void settle(struct rank_table *t, struct world_record *w, uint32_t rank,
                   enum rank_state state)
{
    w->ranks[rank].state = (uint8_t)state;
    t->loads[placement_host_of(&w->plan->placement, rank)].busy--;
    if (world_is_helpers(w->plan))
        t->live_helpers--;
    else
        t->live--;
    w->live--;
}

void rank_table_remove(struct rank_table *t, struct world_record *w)
{
    for (uint32_t rank = 0; w->live; rank++)
        if (w->ranks[rank].state == RANK_LIVE)
            settle(t, w, rank, RANK_LOST);
    list_remove(&t->worlds, &w->link);
    table_remove(&t->by_id, BYTES_OF(w->plan->id));
    world_free(w->plan);
    free(w->ranks);
    free(w);
}

struct world_record *rank_table_world(const struct rank_table *t, uint32_t id)
{
    return table_get(&t->by_id, BYTES_OF(id));
}

static struct world_record *world_at(struct list_link *link)
{
    return link ? LIST_ITEM(link, struct world_record, link) : NULL;
}

struct world_record *rank_table_first(const struct rank_table *t)
{
    return world_at(t->worlds.first);
}

struct world_record *rank_table_next(const struct world_record *w)
{
    return world_at(w->link.next);
}

uint32_t rank_table_busy(const struct rank_table *t, uint32_t host)
{
    return host < t->nloads ? t->loads[host].busy : 0;
}

const char *rank_table_host(const struct rank_table *t, const struct world_record *w, uint32_t rank)
{
    return t->hosts->v[placement_host_of(&w->plan->placement, rank)].name;
}

const char *rank_table_name(const struct rank_table *t, const struct world_record *w, uint32_t rank)
{
    static char name[MAX_HOST_NAME + 64];

    snprintf(name, sizeof name, "%s on %s", rank_name(w->plan->index, rank),
             rank_table_host(t, w, rank));
    return name;
}

void rank_table_note_exit(struct rank_table *t, struct world_record *w, const struct rank_exit *e)
{
    struct rank_record *record = &w->ranks[e->rank];
    uint32_t *example = e->flags & EXIT_JOINED ? &w->a_joiner : &w->an_absentee;

    record->wait_status = (uint16_t)e->wait_status;
    record->flags |= e->flags;
    record->cpu_us = e->cpu_us;
    record->peak_bytes = e->peak_bytes;
    settle(t, w, e->rank, RANK_EXITED);
    if (e->wait_status == 0 && *example == NO_RANK)
        *example = e->rank;
}

void rank_table_list_death(struct rank_table *t, const struct world_record *w, uint32_t rank)
{
    const struct rank_record *r = &w->ranks[rank];

    if (t->dead++ < DEATHS_LISTED)
        *PUSH(t->deaths, t->ndeaths) =
            (struct rank_death){.world = w->plan->index,
                                .rank = rank,
                                .host = placement_host_of(&w->plan->placement, rank),
                                .wait_status = r->wait_status,
                                .lost = r->state == RANK_LOST};
}

void rank_table_note_lost(struct rank_table *t, struct world_record *w, uint32_t rank)
{
    settle(t, w, rank, RANK_LOST);
    rank_table_list_death(t, w, rank);
}
