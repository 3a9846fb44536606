#include "placement/host_set.h"

#include "placement/limits.h"

enum { RANGE_SIZE = 8 };

void host_set_add(struct buf *set, uint32_t first, uint32_t count)
{
    uint32_t end = first + count;

    if (count == 0)
        return;
    if (set->len) {
        struct reader last = reader_of((struct span){set->ptr + set->len - RANGE_SIZE, RANGE_SIZE});
        uint32_t last_first = reader_u32(&last);

        if (last_first + reader_u32(&last) >= first) {
            first = last_first;
            set->len -= RANGE_SIZE;
        }
    }
    buf_u32(set, first);
    buf_u32(set, end - first);
}

bool host_set_is_valid(struct span set)
{
    struct reader r = reader_of(set);

    for (uint64_t lowest = 0; reader_more(&r);) {
        uint64_t first = reader_u32(&r), count = reader_u32(&r);

        reader_require(&r, first >= lowest && count > 0 && first + count <= MAX_HOSTS);
        lowest = first + count;
    }
    return reader_done(&r);
}

struct span host_set_only_zero(void)
{
    static const char range[RANGE_SIZE] = {[RANGE_SIZE - 1] = 1};

    return BYTES_OF(range);
}

bool host_set_is_single(struct span set)
{
    struct reader r = reader_of(set);

    reader_u32(&r);
    return reader_u32(&r) == 1 && reader_done(&r);
}

struct host_cursor host_set_between(struct span set, uint32_t from, uint32_t to)
{
    return (struct host_cursor){.ranges = reader_of(set), .from = from, .to = to};
}

struct host_cursor host_set_all(struct span set)
{
    return host_set_between(set, 0, MAX_HOSTS);
}

bool host_set_next(struct host_cursor *at, uint32_t *host)
{
    while (at->next >= at->end) {
        if (!reader_more(&at->ranges))
            return false;

        uint32_t first = reader_u32(&at->ranges), end = first + reader_u32(&at->ranges);
        at->next = MAX(first, at->from);
        at->end = MIN(end, at->to);
    }
    *host = at->next++;
    return true;
}

bool host_set_has(struct span set, uint32_t host)
{
    struct host_cursor at = host_set_between(set, host, host + 1);

    return host < MAX_HOSTS && host_set_next(&at, &host);
}
