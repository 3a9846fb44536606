/* The launcher's resource limits and umask, which are passed on to its ranks on every host. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

enum limit { LIMIT_STACK, LIMIT_CORE, LIMIT_MEMLOCK, LIMIT_COUNT };
extern const int limit_resources[LIMIT_COUNT]; /* as getrlimit takes them */

struct process_limits {
    uint64_t soft[LIMIT_COUNT];
    uint32_t umask;
};

/* Call before the process starts threads, because reading the umask briefly changes it. */
struct process_limits limits_of_this_process(void);

void limits_encode(const struct process_limits *l, struct buf *out);
struct process_limits limits_decode(struct reader *r);
