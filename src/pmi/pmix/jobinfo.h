/* What a PMIx client is told of a world and of its peers. Only this host is described, so that the
 * size does not depend on the job's. */
#pragma once

#include "pmi/store.h"

/* SELF is the rank that asks, or NULL if it belongs to another world. */
void jobinfo_add(const struct pmi *pmi, const struct pmi_world *w, const struct pmi_rank *self,
                 struct buf *out);
/* Adds one rank's committed data, as an item. False if this host does not have it. */
bool jobinfo_add_peer(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                      struct buf *out);
