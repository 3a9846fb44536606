/* The resource limits and the umask that a launcher's ranks get, on whatever host. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum limit { LIMIT_STACK, LIMIT_CORE, LIMIT_MEMLOCK, LIMIT_COUNT };

struct process_limits {
    uint64_t soft[LIMIT_COUNT];
    uint32_t umask;
};

struct process_limits limits_of_this_process(void); /* before it has threads */
/* Raises this process's soft limits towards WANTED, as far as its hard limits allow, and sets its
 * umask. No limit is lowered: a login node's small one on locked memory would break InfiniBand. */
void limits_apply(const struct process_limits *wanted);

void limits_encode(const struct process_limits *l, struct buf *out);
struct process_limits limits_decode(struct reader *r);
