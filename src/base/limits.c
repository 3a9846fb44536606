#include "base/limits.h"

#include <sys/resource.h>
#include <sys/stat.h>

const int limit_resources[LIMIT_COUNT] = {RLIMIT_STACK, RLIMIT_CORE, RLIMIT_MEMLOCK};

struct process_limits limits_of_this_process(void)
{
    struct process_limits l = {.umask = umask(0)};
    struct rlimit limit;

    umask(l.umask);
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        l.soft[i] = getrlimit(limit_resources[i], &limit) == 0 ? limit.rlim_cur : 0;
    return l;
}

void limits_encode(const struct process_limits *l, struct buf *out)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        buf_u64(out, l->soft[i]);
    buf_u32(out, l->umask);
}

struct process_limits limits_decode(struct reader *r)
{
    struct process_limits l;

    for (size_t i = 0; i < LIMIT_COUNT; i++)
        l.soft[i] = reader_u64(r);
    l.umask = reader_u32(r);
    return l;
}
