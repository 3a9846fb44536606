#include "tree/fence.h"

void fence_free(struct fence *f)
{
    buf_fini(&f->name);
    rank_set_fini(&f->group);
    buf_fini(&f->data);
    free(f->sources);
    free(f);
}

void fences_fini(struct fences *all)
{
    for (struct fence *f = all->open, *next; f; f = next) {
        next = f->next;
        fence_free(f);
    }
    table_fini(&all->by_name, NULL);
    free(all->exited);
}

struct fence *fence_find(const struct fences *all, struct span name)
{
    return table_get(&all->by_name, name);
}

struct fence *fence_open(struct fences *all, struct span name)
{
    struct fence *f = NEW(struct fence);

    if (!fence_name_decode(&f->group, name)) {
        fence_free(f);
        return NULL;
    }
    buf_add(&f->name, name);
    table_put(&all->by_name, name, f);
    f->next = all->open;
    all->open = f;
    return f;
}

void fence_close(struct fences *all, struct fence *f)
{
    struct fence **at = &all->open;

    while (*at != f)
        at = &(*at)->next;
    *at = f->next;
    table_remove(&all->by_name, buf_span(&f->name));
}

const struct rank_run *fence_deserter(const struct fences *all, const struct fence *f)
{
    for (size_t i = 0; i < all->nexited; i++)
        if (rank_set_overlap(&f->group, all->exited[i].world, all->exited[i].first, 1))
            return &all->exited[i];
    return NULL;
}

bool fences_note_exit(struct fences *all, uint32_t world, uint32_t rank)
{
    *PUSH(all->exited, all->nexited) = (struct rank_run){world, rank, 1};
    for (const struct fence *f = all->open; f; f = f->next)
        if (rank_set_overlap(&f->group, world, rank, 1))
            return true;
    return false;
}
