/* Where a job's attempts ran and which ranks died, as --status and --report show it. */
#pragma once

#include "job/rank_table.h"

enum { ATTEMPTS_KEPT = 8 };

/* All zeros is that of a first attempt. Sets of hosts are as in job/host_set.h. */
struct history {
    struct past_attempt {
        uint32_t restart;
        struct buf hosts;
        char *ending;
    } past[ATTEMPTS_KEPT]; /* the latest, in order */
    size_t count;
    struct buf spares; /* of the current attempt, at its start */
};

void history_fini(struct history *h);
/* The hosts that are UP, not among the ACTIVE, and have had no rank. None if ACTIVE is NULL. */
void history_find_spares(const struct rank_table *table, struct span up, const uint32_t *active,
                         size_t nactive, struct buf *out);
void history_add(struct history *h, uint32_t restart, const struct rank_table *table,
                 const char *ending);

/* Of the attempt that TABLE is for: the fields hosts, spares, dead and deaths. */
void attempt_hosts_json(const struct rank_table *table, struct span spares, struct buf *out);
/* Those, and earlier_attempts. */
void history_json(const struct history *h, const struct rank_table *table, struct span spares,
                  struct buf *out);
/* Adds nothing for a first attempt with no death and no spare. */
void history_text(const struct history *h, const struct rank_table *table, struct span spares,
                  struct buf *out);
