#include "tree/worlds.h"

static void remove_world(struct node_worlds *all, struct node_world *w)
{
    list_remove(&all->list, &w->link);
    table_remove(&all->by_id, BYTES_OF(w->plan->id));
    world_free(w->plan);
    free(w->exited);
    free(w->dead);
    free(w);
}

void node_worlds_fini(struct node_worlds *all)
{
    LIST_FOR_EACH (w, &all->list, struct node_world, link)
        remove_world(all, w);
    table_fini(&all->by_id, NULL);
    table_fini(&all->by_job, NULL);
}

struct node_world *node_worlds_add_take(struct node_worlds *all, struct world *plan)
{
    struct node_world *w = NEW(struct node_world);
    uint32_t job = job_of(plan->id);

    w->plan = plan;
    w->older = table_put(&all->by_job, BYTES_OF(job), w);
    list_append(&all->list, &w->link);
    table_put(&all->by_id, BYTES_OF(plan->id), w);
    return w;
}

struct node_world *node_worlds_find(const struct node_worlds *all, uint32_t id)
{
    return table_get(&all->by_id, BYTES_OF(id));
}

struct world *node_worlds_plan(const struct node_worlds *all, uint32_t id)
{
    const struct node_world *w = node_worlds_find(all, id);

    return w ? w->plan : NULL;
}

void node_worlds_remove(struct node_worlds *all, uint32_t world_or_job)
{
    uint32_t job = job_of(world_or_job);
    struct node_world *newest = table_remove(&all->by_job, BYTES_OF(job));

    for (struct node_world **at = &newest, *w; (w = *at);) {
        if (world_is_within(w->plan->id, world_or_job)) {
            *at = w->older;
            remove_world(all, w);
        } else {
            at = &w->older;
        }
    }
    if (newest)
        table_put(&all->by_job, BYTES_OF(job), newest);
}
