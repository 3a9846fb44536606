/* The keys and values of PMI-1 and PMI-2. A put is seen on this host at once, and on the others
 * after the rank's next fence. These fail only at a limit. */
#pragma once

#include "pmi/pending.h"

void kvs_add_world(struct pmi_world *w); /* what is there before any put */
void kvs_add_dead(struct pmi_world *w, uint32_t first, uint32_t count);
bool kvs_put(struct pmi_client *c, struct span key, struct span value, struct error *err);
bool kvs_get(const struct pmi_world *w, struct span key, struct span *value);

/* PMI-2's node attributes, which stay on this host. For the wait, RESULT is the value. */
bool kvs_put_on_host(struct pmi_client *c, struct span key, struct span value, struct error *err);
bool kvs_get_on_host(const struct pmi_world *w, struct span key, struct span *value);
bool kvs_await_on_host(struct pmi_client *c, struct span key, resume_fn *resume, struct span note,
                       struct error *err);

/* PMIx's data is stored among the world's values, under keys that no PMI client can spell. */
struct rank_key {
    uint8_t zero, is_group_info;
    uint8_t rank[4], serial[4];
};

struct rank_key kvs_record_key(uint32_t rank);
/* In an entry, SERIAL is 0. It becomes that of the fence which brings the entry. */
struct rank_key kvs_group_key(uint32_t rank, uint32_t serial);

/* A fence's data is a run of entries. */
void kvs_add_entry(struct buf *entries, uint32_t world, struct span key, struct span value);
bool kvs_take_entries(struct pmi *pmi, struct span entries, uint32_t serial);
