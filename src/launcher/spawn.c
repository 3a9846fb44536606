#include "launcher/spawn.h"

#include "base/env.h"
#include "plan/place.h"

bool spawn_request_decode(struct spawn_request *r, struct span body)
{
    struct reader in = reader_of(body);

    *r = (struct spawn_request){0};
    apps_decode(&r->apps, &in);
    strv_decode(&r->preput, &in);
    return reader_done(&in) && r->preput.count % 2 == 0;
}

void spawn_request_fini(struct spawn_request *r)
{
    apps_fini(&r->apps);
    strv_fini(&r->preput);
}

/* A child starts as its parent did, except where the spawn says otherwise. */
static void inherit(struct apps *apps, const struct world *parents, uint32_t rank)
{
    const struct app *parent = parents->apps.v;

    for (; rank >= parent->count; parent++)
        rank -= parent->count;
    for (struct app *app = apps->v; app < apps->v + apps->count; app++) {
        struct strv env = {0};

        strv_add_all(&env, parent->env.v);
        env_put_all(&env, &app->env);
        strv_fini(&app->env);
        app->env = env;
        app->exports = parent->exports;
        xreplace(&app->inherit, parent->inherit);
        if (!app->directory)
            xreplace(&app->directory, parent->directory);
    }
}

struct world *spawn_place(struct spawn_request *r, const struct plan *plan,
                          const struct host_info *info, const struct rank_table *ranks,
                          const struct world *parent, uint32_t parent_rank, struct error *err)
{
    if (ranks->worlds.count == MAX_WORLDS) {
        fail(err, "the job has as many worlds at once as the limit of %d", MAX_WORLDS);
        return NULL;
    }
    inherit(&r->apps, parent, parent_rank);

    struct world *world =
        place_spawned_world(plan, info, ranks->busy, parent, parent->index + 1, &r->apps, err);
    if (!world)
        return NULL;
    world->parent_name = xstrdup(parent->name);
    world->parent_rank = parent_rank;
    world->preput = r->preput;
    r->preput = (struct strv){0};
    return world;
}
