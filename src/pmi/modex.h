/* What PMIx ranks commit for their peers. It travels in a fence, or is fetched when a peer asks. */
#pragma once

#include "pmi/pending.h"

/* Beyond this many ranks, fences gather nothing: a rank asks for the few peers that it talks to. */
enum { COLLECT_MAX = 1024 };

/* Where a rank runs, and the bytes that it meant for this host. */
struct record {
    struct span host_name;
    uint32_t node;
    struct span data;
};

/* Each scope that is given replaces what the rank had there, unless it ADDS to it. */
void modex_commit(struct pmi_client *c, struct span near, struct span far, bool adds);
bool modex_get(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank, struct record *out);
bool modex_is_gone(const struct pmi_world *w, uint32_t rank); /* so it will commit no more */
/* For a rank that is not gone. Resumes once modex_get has it, or never will. The world may have
 * been removed by then. */
bool modex_await(struct pmi_client *c, const struct pmi_world *w, uint32_t rank, resume_fn *resume,
                 struct span note, struct error *err);

/* What a member tells the rest of a group. It travels in the rank's next fence, and is found by
 * that fence's serial. The put fails only at a limit. */
bool modex_put_group_info(struct pmi_rank *r, struct span info, struct error *err);
bool modex_get_group_info(const struct pmi_world *w, uint32_t rank, uint32_t serial,
                          struct span *info);

/* Adds the rank's record to its puts, if a fence of this many MEMBERS should carry it. */
void modex_gather(const struct pmi *pmi, struct pmi_rank *r, uint64_t members, bool collect);
void modex_rank_exited(struct pmi *pmi, struct pmi_rank *r);
/* Ends the waits for these ranks, and repeats the other fetches. */
void modex_ranks_died(struct pmi *pmi, struct pmi_world *w, uint32_t first, uint32_t count);
void modex_repeat_fetches(struct pmi *pmi);
bool modex_take_fetch(struct pmi *pmi, const struct message *m);
void modex_take_fetched(struct pmi *pmi, const struct message *m);
