#include "pmi/deaths.h"

#include "pmi/kvs.h"
#include "pmi/modex.h"
#include "pmi/pmix/reply.h"

struct death {
    struct list_link link;
    const struct pmi_world *world;
    struct msg_death ranks;
};

static void tell(struct pmi_client *c, const struct death *d)
{
    if (!c->wants_deaths || !store_same_attempt(c->rank->world, d->world))
        return;
    for (uint32_t i = 0; i < d->ranks.count; i++)
        pmix_send_death(c, d->world->name, d->ranks.rank + i);
}

void deaths_subscribe(struct pmi_client *c)
{
    if (c->wants_deaths)
        return;
    c->wants_deaths = true;
    LIST_FOR_EACH (d, &c->pmi->deaths, struct death, link)
        tell(c, d);
}

static bool is_known(const struct pmi *pmi, const struct pmi_world *w, uint32_t serial)
{
    LIST_FOR_EACH (d, &pmi->deaths, struct death, link)
        if (d->world == w && d->ranks.serial == serial)
            return true;
    return false;
}

bool deaths_take(struct pmi *pmi, const struct message *m)
{
    struct pmi_world *w = store_world(pmi, m->world);

    if (!w || is_known(pmi, w, m->death.serial))
        return true;
    if ((uint64_t)m->death.rank + m->death.count > w->plan->size)
        return false;

    struct death *d = NEW(struct death);
    *d = (struct death){.world = w, m->death};
    list_append(&pmi->deaths, &d->link);
    kvs_add_dead(w, m->death.rank, m->death.count);
    modex_ranks_died(pmi, w, m->death.rank, m->death.count);
    LIST_FOR_EACH (c, &pmi->clients, struct pmi_client, link) {
        size_t before = c->out.len;

        tell(c, d);
        if (c->out.len != before)
            pmi->ops->output(c->handle);
    }
    return true;
}

void deaths_forget_world(struct pmi *pmi, const struct pmi_world *w)
{
    LIST_FOR_EACH (d, &pmi->deaths, struct death, link) {
        if (d->world == w) {
            list_remove(&pmi->deaths, &d->link);
            free(d);
        }
    }
}
