/* The launcher's record of what an attempt's failed ranks said and left. It keeps the culprit and
 * the earliest of the others. It makes no system call. Times are in milliseconds. */
#pragma once

#include "job/death.h"

enum { FAILURES_KEPT = 64, CANDIDATES_MAX = 3 };

struct failure {
    uint32_t world, rank, host; /* WORLD is its index */
    uint32_t wait_status;
    uint64_t peak_bytes;
    bool provoked, is_culprit;
    int64_t at; /* of its error, or else of its exit */
    struct death_details death;
    char *details; /* that DEATH borrows from */
};

/* All zeros is empty. */
struct postmortem {
    struct failure *v; /* the earliest first */
    size_t count;
    struct buf shown; /* the end of what the ranks have printed to muster's stdout and stderr */

    uint64_t outstayed; /* ranks that were killed at the end of the grace */
    struct failure first_outstayed;
};

void postmortem_fini(struct postmortem *p);
/* WHO has all up to its time, which is that of the exit. Malformed DETAILS count as none. */
void postmortem_add(struct postmortem *p, struct failure who, struct span details);
const struct failure *postmortem_find(const struct postmortem *p, uint32_t world, uint32_t rank);

/* The ranks that may have failed before CULPRIT, and in other words. Returns how many. */
size_t postmortem_candidates(const struct postmortem *p, const struct failure *culprit,
                             const struct failure *out[CANDIDATES_MAX]);
/* Whether a reader of the end of muster's output sees what went wrong with that rank. */
bool postmortem_is_in_view(const struct postmortem *p, const struct failure *f);
