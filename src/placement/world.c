#include "placement/world.h"

#include <stdio.h>

#include "base/json.h"

static void app_fini(struct app *app)
{
    strv_fini(&app->argv);
    strv_fini(&app->env);
    free(app->inherit);
    free(app->directory);
    free(app->path);
    free(app->hosts);
    free(app->hostfile);
    free(app->add_hosts);
    free(app->add_hostfile);
}

void apps_fini(struct apps *apps)
{
    for (size_t i = 0; i < apps->count; i++)
        app_fini(&apps->v[i]);
    free(apps->v);
    *apps = (struct apps){0};
}

void apps_keep(struct apps *apps, bool helpers)
{
    size_t kept = 0;

    for (size_t i = 0; i < apps->count; i++) {
        if (apps->v[i].is_helper == helpers)
            apps->v[kept++] = apps->v[i];
        else
            app_fini(&apps->v[i]);
    }
    apps->count = kept;
}

void apps_encode(const struct apps *apps, struct buf *out)
{
    buf_u32(out, (uint32_t)apps->count);
    for (size_t i = 0; i < apps->count; i++) {
        const struct app *app = &apps->v[i];

        strv_encode(&app->argv, out);
        strv_encode(&app->env, out);
        buf_u32(out, app->exports);
        buf_text(out, app->inherit);
        buf_text(out, app->directory);
        buf_text(out, app->path);
        buf_text(out, app->hosts);
        buf_text(out, app->hostfile);
        buf_text(out, app->add_hosts);
        buf_text(out, app->add_hostfile);
        buf_u32(out, app->count);
        buf_u8(out, app->is_helper);
    }
}

void apps_decode(struct apps *apps, struct reader *r)
{
    for (uint32_t left = reader_count(r, 32); left; left--) {
        struct app *app = PUSH(apps->v, apps->count);

        strv_decode(&app->argv, r);
        strv_decode(&app->env, r);
        app->exports = reader_u32(r);
        app->inherit = reader_optional(r);
        app->directory = reader_optional(r);
        app->path = reader_optional(r);
        app->hosts = reader_optional(r);
        app->hostfile = reader_optional(r);
        app->add_hosts = reader_optional(r);
        app->add_hostfile = reader_optional(r);
        app->count = reader_u32(r);
        app->is_helper = reader_u8(r);
        reader_require(r, app->argv.count > 0 && app->count <= MAX_RANKS);
    }
    reader_require(r, apps->count > 0);
}

/* An empty text counts as none, as it does after apps_decode. */
static char *copy_of(const char *text)
{
    return text && *text ? xstrdup(text) : NULL;
}

void apps_copy(struct apps *to, const struct apps *from)
{
    for (const struct app *app = from->v; app < from->v + from->count; app++) {
        struct app *copy = PUSH(to->v, to->count);

        *copy = (struct app){.exports = app->exports,
                             .inherit = copy_of(app->inherit),
                             .directory = copy_of(app->directory),
                             .path = copy_of(app->path),
                             .hosts = copy_of(app->hosts),
                             .hostfile = copy_of(app->hostfile),
                             .add_hosts = copy_of(app->add_hosts),
                             .add_hostfile = copy_of(app->add_hostfile),
                             .count = app->count,
                             .is_helper = app->is_helper};
        strv_add_all(&copy->argv, app->argv.v);
        strv_add_all(&copy->env, app->env.v);
    }
}

struct world *world_share(struct world *w)
{
    w->shares++;
    return w;
}

struct world *world_unplaced(struct world *w)
{
    struct world *view = NEW(struct world);

    *view = *w;
    view->shares = 0;
    view->original = world_share(w->original ? w->original : w);
    view->placement = (struct placement){0};
    return view;
}

void world_free(struct world *w)
{
    if (!w || w->shares--)
        return;
    placement_fini(&w->placement);
    if (w->original) {
        world_free(w->original);
        free(w);
        return;
    }
    world_free(w->helpers);
    apps_fini(&w->apps);
    free(w->name);
    free(w->fabric);
    free(w->parent_name);
    free(w->mapping);
    for (size_t i = 0; i < w->npins; i++)
        free(w->pins[i].cpus);
    free(w->pins);
    strv_fini(&w->preput);
    addresses_fini(&w->good);
    addresses_fini(&w->bad);
    free(w);
}

void world_encode(const struct world *w, uint32_t first, uint32_t end, struct buf *out)
{
    buf_u32(out, w->id);
    buf_u32(out, w->index);
    buf_u32(out, w->restart);
    buf_text(out, w->name);
    buf_text(out, w->fabric);
    buf_u32(out, w->size);
    buf_u32(out, w->nodes);
    buf_u32(out, w->universe);
    apps_encode(&w->apps, out);
    placement_encode(&w->placement, first, end, out);
    buf_text(out, w->mapping);
    for (size_t i = 0; i < w->npins; i++) {
        uint32_t host = placement_host_of(&w->placement, w->pins[i].rank);

        if (host >= first && host < end) {
            buf_u8(out, true);
            buf_u32(out, w->pins[i].rank);
            buf_text(out, w->pins[i].cpus);
        }
    }
    buf_u8(out, false);
    buf_text(out, w->parent_name);
    buf_u32(out, w->parent_rank);
    strv_encode(&w->preput, out);
    address_encode(&w->master, out);
    buf_u16(out, w->master_port);
    address_encode(&w->head, out);
    buf_u16(out, w->head_port);
    addresses_encode(&w->good, out);
    addresses_encode(&w->bad, out);
}

struct world *world_decode(struct reader *r)
{
    struct world *w = NEW(struct world);
    uint64_t ranks = 0;

    w->id = reader_u32(r);
    w->index = reader_u32(r);
    w->restart = reader_u32(r);
    w->name = reader_text(r);
    w->fabric = reader_text(r);
    w->size = reader_u32(r);
    w->nodes = reader_u32(r);
    w->universe = reader_u32(r);
    apps_decode(&w->apps, r);
    placement_decode(&w->placement, r, MIN(w->size, MAX_RANKS));
    w->mapping = reader_text(r);
    while (reader_u8(r)) {
        struct pin *pin = PUSH(w->pins, w->npins);

        pin->rank = reader_u32(r);
        pin->cpus = reader_text(r);
    }
    w->parent_name = reader_optional(r);
    w->parent_rank = reader_u32(r);
    strv_decode(&w->preput, r);
    w->master = address_decode(r);
    w->master_port = reader_u16(r);
    w->head = address_decode(r);
    w->head_port = reader_u16(r);
    addresses_decode(&w->good, r);
    addresses_decode(&w->bad, r);

    for (size_t i = 0; i < w->apps.count; i++)
        ranks += w->apps.v[i].count;
    reader_require(r, w->id != job_of(w->id) && ranks == w->size && ranks <= MAX_RANKS &&
                          w->preput.count % 2 == 0);
    if (reader_done(r))
        return w;
    world_free(w);
    return NULL;
}

static int compare_pin(const void *key, const void *element)
{
    uint32_t rank = *(const uint32_t *)key, other = ((const struct pin *)element)->rank;

    return rank < other ? -1 : rank > other;
}

const char *world_pin(const struct world *w, uint32_t rank)
{
    const struct pin *pin =
        w->npins ? bsearch(&rank, w->pins, w->npins, sizeof *pin, compare_pin) : NULL;

    return pin ? pin->cpus : NULL;
}

void world_local_ranks(const struct world *w, uint32_t host, struct local_ranks *out)
{
    struct placement_cursor at = {0};
    uint32_t app = 0, app_end = w->apps.v[0].count;

    *out = (struct local_ranks){0};
    for (struct share s; placement_next(&w->placement, &at, &s);) {
        for (uint32_t rank = s.first_rank; s.host == host && rank < s.first_rank + s.count;
             rank++) {
            while (rank >= app_end)
                app_end += w->apps.v[++app].count;
            *PUSH(out->v, out->count) = (struct local_rank){rank, app};
            out->node = s.node;
        }
    }
}

const char *world_label(uint32_t index)
{
    static char label[sizeof "4294967295"];

    snprintf(label, sizeof label, "%u", index);
    return index == HELPERS_WORLD ? "helper" : label;
}

void world_json(struct buf *out, uint32_t index)
{
    if (index == HELPERS_WORLD)
        json_string(out, "world", world_label(index));
    else
        json_integer(out, "world", index);
}

const char *rank_name(uint32_t index, uint32_t rank)
{
    static char name[56];

    if (index == HELPERS_WORLD)
        snprintf(name, sizeof name, "helper %u", rank);
    else if (index)
        snprintf(name, sizeof name, "rank %u of spawned world %u", rank, index);
    else
        snprintf(name, sizeof name, "rank %u", rank);
    return name;
}
