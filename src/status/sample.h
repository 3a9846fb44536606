/* A daemon's answer to --status: what each of a job's ranks on this host is doing. */
#pragma once

#include "base/loop.h"
#include "tree/message.h"

struct rank_status {
    uint32_t world, rank, pid;
    uint8_t phase; /* enum pmi_phase */
    char state;    /* as ps shows it */
    uint64_t cpu_us, resident_bytes;
    struct span stack; /* see status/stack.h */
    uint32_t host;     /* filled in by the launcher, which also turns WORLD into its index */
};

void rank_status_encode(const struct rank_status *s, struct buf *out);
struct rank_status rank_status_decode(struct reader *r);

/* Takes RANKS, which have all up to their phase. Sends MSG_STATUS once a worker has looked. */
void sample_ranks_take(struct loop *loop, struct sender to, uint32_t job,
                       const struct msg_query *query, struct rank_status *ranks, size_t count);
