/* Groups of a survey's ranks, and their names in messages. */
#pragma once

#include "status/collect.h"

struct ranks {
    const struct rank_status **v; /* in order */
    size_t count;
};

/* Ranks of which the same thing can be said. */
struct group {
    struct ranks ranks;
    struct buf text;
    unsigned precedence;
};

struct groups {
    struct group **v;
    size_t count;
};

/* Adds what is to be said of RANK, or nothing to leave it out, and returns its group's precedence.
 */
typedef unsigned rank_describer(const struct rank_status *rank, struct buf *out);

/* The groups are sorted. */
struct groups groups_make(const struct survey *s, bool with_helpers, rank_describer *describe);
void groups_sort(
    struct groups *groups); /* by precedence, the lowest first, and then the smallest first */
void groups_fini(struct groups *groups);

const char *survey_host_name(const struct survey *s, size_t host);
void rank_add_name(const struct survey *s, const struct rank_status *rank,
                   struct buf *out); /* "rank 2 on n2" */
void ranks_add_who(const struct survey *s, const struct ranks *ranks,
                   struct buf *out); /* "rank 2 on n2 and 3 others" */
void ranks_add_ranges(const struct ranks *ranks,
                      struct buf *out); /* "0-4,6", cut short if there are many */
