/* A rank's entry into a fence, and its release. tree/fence.h counts the arrivals. */
#pragma once

#include "placement/rank_set.h"
#include "pmi/pending.h"

struct fence_entry {
    const struct rank_set *members; /* NULL for the rank's own world */
    struct span tag;                /* tells apart fences with the same members */
    bool collect;                   /* the members' PMIx records should travel with it */
    bool numbered;                  /* RESULT is to be a u32 that no other such fence has */
};

bool fence_enter(struct pmi_client *c, struct fence_entry entry, resume_fn *resume,
                 struct span note, struct error *err);
bool fence_take_release(struct pmi *pmi, const struct msg_release *release);
