/* What a PMIx client is told of a world and of its peers. Only this host is described, so that the
 * size does not depend on the job's. */
#pragma once

#include "pmi/store.h"

/* SELF is the rank that asks, or NULL if it belongs to another world. */
void jobinfo_add(const struct pmi *pmi, const struct pmi_world *w, const struct pmi_rank *self,
                 struct buf *out);
/* MPICH asks for rank 0's fabric coordinates, and libpmix crashes unless it has a name for that
 * rank's host. This adds one to the job info. */
void jobinfo_add_first_rank(const struct pmi *pmi, const struct pmi_rank *self, struct buf *out);

/* Each of the rest adds an item to the answer to a get, or nothing if this host lacks the data. */
void jobinfo_add_node_map(const struct pmi_world *w, struct buf *out);
void jobinfo_add_host_of(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                         struct buf *out);
/* What the rank gave to the construction of the group with that context. */
void jobinfo_add_group_info(const struct pmi_world *w, uint32_t rank, uint32_t context,
                            struct buf *out);
/* What the rank committed. */
bool jobinfo_add_peer(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                      struct buf *out);

/* A group's context number, from the serial of its fence; and the reverse. */
static inline uint32_t pmix_context_of(uint32_t serial)
{
    return UINT32_MAX - serial;
}
