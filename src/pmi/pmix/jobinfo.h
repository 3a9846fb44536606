/* Encodes what a PMIx client is told about a world and about its peers. A world's description
 * covers only this host, so that its size does not grow with the job. */
#pragma once

#include "pmi/store.h"

/* Appends the description of W. SELF is the rank that asks, or NULL if that rank belongs to another
 * world. */
void jobinfo_add(const struct pmi *pmi, const struct pmi_world *w, const struct pmi_rank *self,
                 struct buf *out);
/* Adds a name for rank 0's host to the job info. MPICH asks for rank 0's fabric coordinates, and
 * libpmix crashes if it has no such name. */
void jobinfo_add_first_rank(const struct pmi *pmi, const struct pmi_rank *self, struct buf *out);

/* Each of the following appends one item to the answer to a get, or nothing if this host lacks the
 * data. */
void jobinfo_add_node_map(const struct pmi_world *w, struct buf *out);
void jobinfo_add_host_of(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                         struct buf *out);
/* Appends the info that RANK supplied when the group with the id CONTEXT was constructed. */
void jobinfo_add_group_info(const struct pmi_world *w, uint32_t rank, uint32_t context,
                            struct buf *out);
/* Appends the data that RANK committed. */
bool jobinfo_add_peer(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank,
                      struct buf *out);

/* Converts a fence's serial number to its group's context id, and a context id back again. */
static inline uint32_t pmix_context_of(uint32_t serial)
{
    return UINT32_MAX - serial;
}
