/* The key-value store of PMI-1 and PMI-2. A put is visible on this host at once, and on other hosts
 * after the rank's next fence. A call that takes ERR fails only if a rank exceeds a limit. */
#pragma once

#include "pmi/pending.h"

void kvs_add_world(struct pmi_world *w); /* sets the keys that a new world starts with */
void kvs_add_dead(struct pmi_world *w, uint32_t first, uint32_t count);
bool kvs_put(struct pmi_client *c, struct span key, struct span value, struct error *err);
bool kvs_get(const struct pmi_world *w, struct span key, struct span *value);

/* PMI-2's node attributes, which stay on this host. kvs_await_on_host calls RESUME with the value
 * as RESULT, once some rank has put it. */
bool kvs_put_on_host(struct pmi_client *c, struct span key, struct span value, struct error *err);
bool kvs_get_on_host(const struct pmi_world *w, struct span key, struct span *value);
bool kvs_await_on_host(struct pmi_client *c, struct span key, resume_fn *resume, struct span note,
                       struct error *err);

/* The key under which a rank's PMIx data is stored among the world's values. It starts with a NUL,
 * so no PMI client can use the same key. */
struct rank_key {
    uint8_t zero, is_group_info;
    uint8_t rank[4], serial[4];
};

struct rank_key kvs_record_key(uint32_t rank);
/* The key for a rank's group info. The sender passes 0 as SERIAL, and each receiving host fills in
 * the serial number of the fence that delivered the entry. */
struct rank_key kvs_group_key(uint32_t rank, uint32_t serial);

/* A fence's data is a sequence of entries, each with a world, a key and a value. */
void kvs_add_entry(struct buf *entries, uint32_t world, struct span key, struct span value);
bool kvs_take_entries(struct pmi *pmi, struct span entries, uint32_t serial);
