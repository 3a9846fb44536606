/* Where a job's attempts ran and which ranks died, as --status and --report show it. */
#pragma once

#include "placement/rank_table.h"
#include "status/sick_hosts.h"

enum { ATTEMPTS_KEPT = 8 };

/* A job's earlier attempts. All zeros is a job in its first attempt. Hosts are kept by name,
 * because a host that joins later may take over the number of a host that was lost. */
struct history {
    struct past_attempt {
        uint32_t restart;
        struct strv hosts;
        char *ending; /* the message that says why the attempt ended */
    } * past;         /* the last ATTEMPTS_KEPT, the oldest first */
    size_t count;
    struct strv spares; /* the hosts that were held back when the current attempt started */
    struct sick_hosts sick;
};

void history_fini(struct history *h);
void history_add(struct history *h, uint32_t restart, const struct rank_table *table,
                 const char *ending);

/* Adds the JSON fields hosts, spares, dead and deaths of the attempt that TABLE records. */
void attempt_hosts_json(const struct rank_table *table, const struct strv *spares, struct buf *out);
/* Adds the same fields, and earlier_attempts. */
void history_json(const struct history *h, const struct rank_table *table,
                  const struct strv *spares, struct buf *out);
/* The same facts as lines of text. Adds nothing for a first attempt with no death and no spare. */
void history_text(const struct history *h, const struct rank_table *table,
                  const struct strv *spares, struct buf *out);
