/* Enters this host's ranks into fences, and releases them. A fence is PMI's barrier, which also
 * spreads the values that its members have put. tree/fence.h counts arrivals across hosts. */
#pragma once

#include "placement/rank_set.h"
#include "pmi/pending.h"

struct fence_entry {
    const struct rank_set *members; /* NULL for the rank's own world */
    struct span tag;                /* tells apart fences with the same members */
    bool collect;  /* also gather the data that the members committed through PMIx */
    bool numbered; /* RESUME's RESULT must be a u32 that no other numbered fence gets */
};

bool fence_enter(struct pmi_client *c, struct fence_entry entry, resume_fn *resume,
                 struct span note, struct error *err);
bool fence_take_release(struct pmi *pmi, const struct msg_release *release);
