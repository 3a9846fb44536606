#include "pmi/fence.h"

#include <endian.h>

#include "pmi/kvs.h"
#include "pmi/modex.h"

/* The most entries that the ranks of other worlds may add to one world's FENCE_USES. */
enum { FENCE_NAMES_MAX = 1 << 22 };

/* Returns the world that stores how often this client has entered the fence. That is another world
 * among MEMBERS, if there is one, so that a parent keeps no counts for spawned worlds that have
 * ended. */
static struct pmi_world *keeper(const struct pmi_client *c, const struct rank_set *members)
{
    for (size_t i = members->count; i--;)
        if (members->runs[i].world != c->rank->world->plan->id)
            return store_world(c->pmi, members->runs[i].world);
    return c->rank->world;
}

static uint32_t *find_uses(struct pmi_client *c, const struct fence_entry *entry, struct error *err)
{
    struct pmi_world *w = keeper(c, entry->members);
    struct buf key = {0};

    buf_u32(&key, c->rank->world->plan->id);
    buf_u32(&key, c->rank->rank);
    fence_name_encode(entry->members, entry->tag, &key);

    uint32_t *uses = table_get(&w->fence_uses, buf_span(&key));
    if (!uses && (w == c->rank->world ? store_charge(c->rank, key.len, err)
                                      : w->fence_uses.count < FENCE_NAMES_MAX ||
                                            fail(err, "it made more fences than the limit of %d",
                                                 FENCE_NAMES_MAX))) {
        uses = NEW(uint32_t);
        table_put(&w->fence_uses, buf_span(&key), uses);
    }
    buf_fini(&key);
    return uses;
}

/* Builds the fence's name from its members, its tag and how often the rank has entered it. Each use
 * is thus a separate fence, and one rank may have several open. */
static bool name_fence(struct pmi_client *c, const struct fence_entry *entry, struct buf *name,
                       struct error *err)
{
    uint32_t *uses = find_uses(c, entry, err);
    struct buf tag = {0};

    if (!uses)
        return false;
    buf_u32(&tag, ++*uses);
    buf_add(&tag, entry->tag);
    fence_name_encode(entry->members, buf_span(&tag), name);
    buf_fini(&tag);
    return true;
}

bool fence_enter(struct pmi_client *c, struct fence_entry entry, resume_fn *resume,
                 struct span note, struct error *err)
{
    struct pmi_rank *r = c->rank;
    const struct world *plan = r->world->plan;
    struct rank_set whole = {&(struct rank_run){plan->id, 0, plan->size}, 1};
    struct buf name = {0};
    uint64_t members = 0;

    if (!entry.members)
        entry.members = &whole;
    if (!rank_set_overlap(entry.members, plan->id, r->rank, 1))
        return fail(err, "it entered a fence of which it is no member");
    for (size_t i = 0; i < entry.members->count; i++)
        members += entry.members->runs[i].count;

    bool entered =
        name_fence(c, &entry, &name, err) &&
        pending_add(c, (struct pmi_event){EVENT_FENCE, .key = buf_span(&name)}, resume, note, err);
    if (entered) {
        modex_gather(c->pmi, r, members, entry.collect);
        store_send(c->pmi, &(struct message){.type = MSG_FENCE,
                                             .world = plan->id,
                                             .fence = {.name = buf_span(&name),
                                                       .at_launcher = entry.numbered,
                                                       .data = buf_span(&r->puts),
                                                       .rank = r->rank}});
        buf_fini(&r->puts);
    }
    buf_fini(&name);
    return entered;
}

bool fence_take_release(struct pmi *pmi, const struct msg_release *release)
{
    uint32_t serial = htobe32(release->serial);

    if (!kvs_take_entries(pmi, release->data, release->serial))
        return false;
    LIST_FOR_EACH (w, &pmi->worlds, struct pmi_world, link)
        table_fini(&w->fetched, free);
    pending_resume(pmi, (struct pmi_event){EVENT_FENCE, .key = release->name}, BYTES_OF(serial));
    return true;
}
