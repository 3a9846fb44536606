/* Exchanges the data that PMIx ranks commit for their peers, such as network addresses (Open MPI's
 * "modex"). A rank's data, its record, travels in a fence or is fetched when a peer asks. */
#pragma once

#include "pmi/pending.h"

/* A fence with more members than this gathers no records. Each rank then fetches the records of the
 * few peers that it talks to. */
enum { COLLECT_MAX = 1024 };

/* Where a rank runs, and the data that it committed for the ranks of this host. */
struct record {
    struct span host_name;
    uint32_t node;
    struct span data;
};

/* Stores a rank's data for its own host (NEAR) and for other hosts (FAR). Each that is not empty
 * replaces the earlier data, or with ADDS is appended to it. */
void modex_commit(struct pmi_client *c, struct span near, struct span far, bool adds);
bool modex_get(const struct pmi *pmi, const struct pmi_world *w, uint32_t rank, struct record *out);
bool modex_is_gone(const struct pmi_world *w, uint32_t rank); /* exited or died */
/* Waits for the record of a RANK that is not gone. RESUME is called once modex_get can return the
 * record, or never will. W may have been removed by then. */
bool modex_await(struct pmi_client *c, const struct pmi_world *w, uint32_t rank, resume_fn *resume,
                 struct span note, struct error *err);

/* The info that a member gives to the rest of a PMIx group. The info travels in the rank's next
 * fence, and is looked up by that fence's serial number. The put fails only if the rank exceeds its
 * limit. */
bool modex_put_group_info(struct pmi_rank *r, struct span info, struct error *err);
bool modex_get_group_info(const struct pmi_world *w, uint32_t rank, uint32_t serial,
                          struct span *info);

/* Adds the rank's record to its puts, if a fence of this many MEMBERS should carry it. */
void modex_gather(const struct pmi *pmi, struct pmi_rank *r, uint64_t members, bool collect);
void modex_rank_exited(struct pmi *pmi, struct pmi_rank *r);
/* Ends the waits for the dead ranks' records, and sends the other open fetches again. */
void modex_ranks_died(struct pmi *pmi, struct pmi_world *w, uint32_t first, uint32_t count);
void modex_repeat_fetches(struct pmi *pmi);
bool modex_take_fetch(struct pmi *pmi, const struct message *m);
void modex_take_fetched(struct pmi *pmi, const struct message *m);
