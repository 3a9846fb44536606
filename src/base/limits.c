#include "base/limits.h"

#include <sys/resource.h>
#include <sys/stat.h>

static const int resources[LIMIT_COUNT] = {RLIMIT_STACK, RLIMIT_CORE, RLIMIT_MEMLOCK};

struct process_limits limits_of_this_process(void)
{
    struct process_limits l = {.umask = umask(0)};
    struct rlimit limit;

    umask(l.umask);
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        l.soft[i] = getrlimit(resources[i], &limit) == 0 ? limit.rlim_cur : 0;
    return l;
}

/* Uses prlimit because musl's setrlimit may signal every thread, and this function runs in a child
 * that shares its parent's memory. */
void limits_apply(const struct process_limits *wanted)
{
    struct rlimit limit;

    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        if (wanted->soft[i] == 0 || prlimit(0, resources[i], NULL, &limit) < 0 ||
            limit.rlim_cur >= wanted->soft[i])
            continue;
        limit.rlim_cur = MIN(wanted->soft[i], limit.rlim_max);
        prlimit(0, resources[i], &limit, NULL);
    }
    umask(wanted->umask);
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
