/* Where a job's attempts ran and which ranks died, as --status and --report show it. */
#pragma once

#include "placement/rank_table.h"

enum { ATTEMPTS_KEPT = 8 };

/* All zeros is that of a first attempt. It keeps hosts by name, since one that joins takes over a
 * lost one's number. */
struct history {
    struct past_attempt {
        uint32_t restart;
        struct strv hosts;
        char *ending;
    } past[ATTEMPTS_KEPT]; /* the latest, in order */
    size_t count;
    struct strv spares; /* of the current attempt, at its start */
};

void history_fini(struct history *h);
void history_add(struct history *h, uint32_t restart, const struct rank_table *table,
                 const char *ending);

/* Of the attempt that TABLE is for: the fields hosts, spares, dead and deaths. */
void attempt_hosts_json(const struct rank_table *table, const struct strv *spares, struct buf *out);
/* Those, and earlier_attempts. */
void history_json(const struct history *h, const struct rank_table *table,
                  const struct strv *spares, struct buf *out);
/* Adds nothing for a first attempt with no death and no spare. */
void history_text(const struct history *h, const struct rank_table *table,
                  const struct strv *spares, struct buf *out);
