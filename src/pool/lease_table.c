#include "pool/lease_table.h"

struct lease *leases_find(const struct leases *all, uint32_t world)
{
    uint32_t id = job_of(world);

    return table_get(&all->by_id, BYTES_OF(id));
}

/* Numbers are given out in rotation, so that a late message about an old job is never taken for one
 * about a new job. */
static void give_number(struct leases *all, struct lease *l)
{
    do
        all->last_number = all->last_number % all->most_jobs + 1;
    while (leases_find(all, all->last_number << WORLD_BITS));
    l->id = all->last_number << WORLD_BITS;
    table_put(&all->by_id, BYTES_OF(l->id), l);
    l->serial = ++all->started;
}

static void give_port(struct leases *all, struct lease *l)
{
    do
        all->last_port = (all->last_port + 1) % MASTER_PORTS;
    while (all->port_users[all->last_port] && all->active.count < MASTER_PORTS);
    all->port_users[l->port = all->last_port]++;
}

void leases_activate(struct leases *all, struct lease *l)
{
    give_number(all, l);
    give_port(all, l);
    list_append(&all->active, &l->link);
}

void leases_deactivate(struct leases *all, struct lease *l)
{
    list_remove(&all->active, &l->link);
    table_remove(&all->by_id, BYTES_OF(l->id));
    all->port_users[l->port]--;
}
