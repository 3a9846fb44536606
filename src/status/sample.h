/* A daemon's answer to --status: what each of a job's ranks on this host is doing. */
#pragma once

#include "base/loop.h"
#include "tree/message.h"

struct rank_status {
    uint32_t world, rank, pid;
    uint8_t phase; /* enum pmi_phase */
    char state;    /* as ps shows it */
    uint64_t cpu_us, resident_bytes;
    struct span
        exception; /* the last line of a Python traceback that it has just printed; or empty */
    /* The MPI call that it is in, or empty. Without stacks, this is known only for a rank that
     * waits for others through muster, or has an EXCEPTION. */
    struct span call;
    uint64_t stack_id;  /* of its stack or its profile, or 0; see tree/stack_merge.h */
    uint32_t stack_tid; /* the thread or child that the stack starts with */
    char stack_state;   /* of that thread */

    /* The launcher fills these in, and also turns WORLD into the world's index. */
    uint32_t host;
    const struct seen_stack *stack; /* or NULL */
};

void rank_status_encode(const struct rank_status *s, struct buf *out);
struct rank_status rank_status_decode(struct reader *r);

/* A host that needs longer than this sends a promise first, so that it is not taken for silent. */
enum { PROMISE_MS = 600 };
/* After this long a host answers with what it has, even if a rank's memory or files block the
 * reading. */
uint64_t query_time_limit_ms(const struct msg_query *query);

/* Takes RANKS, in which the caller has set the fields up to STATE, and perhaps EXCEPTION, which is
 * copied. Sends one MSG_STATUS that is no promise, once a worker has looked. */
void sample_ranks_take(struct loop *loop, struct sender to, uint32_t job,
                       const struct msg_query *query, struct rank_status *ranks, size_t count);
