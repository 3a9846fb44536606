#include "placement/rank_set.h"

#include "placement/limits.h"

void rank_set_fini(struct rank_set *set)
{
    free(set->runs);
    *set = (struct rank_set){0};
}

void rank_set_add(struct rank_set *set, uint32_t world, uint32_t first, uint32_t count)
{
    *PUSH(set->runs, set->count) = (struct rank_run){world, first, count};
}

static uint64_t position(uint32_t world, uint32_t rank)
{
    return (uint64_t)world << 32 | rank;
}

static uint64_t start(const struct rank_run *run)
{
    return position(run->world, run->first);
}

static uint64_t end(const struct rank_run *run)
{
    return start(run) + run->count;
}

static int by_start(const void *a, const void *b)
{
    return start(a) < start(b) ? -1 : start(a) > start(b);
}

void rank_set_normalize(struct rank_set *set)
{
    size_t last = 0;

    if (set->count == 0)
        return;
    qsort(set->runs, set->count, sizeof *set->runs, by_start);
    for (size_t i = 1; i < set->count; i++) {
        struct rank_run *kept = &set->runs[last];

        if (start(&set->runs[i]) <= end(kept))
            kept->count = (uint32_t)(MAX(end(kept), end(&set->runs[i])) - start(kept));
        else
            set->runs[++last] = set->runs[i];
    }
    set->count = last + 1;
}

uint32_t rank_set_overlap(const struct rank_set *set, uint32_t world, uint32_t first,
                          uint32_t count)
{
    uint64_t from = position(world, first), to = from + count, members = 0;
    size_t low = 0;

    for (size_t high = set->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (end(&set->runs[middle]) <= from)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < set->count && start(&set->runs[low]) < to; low++)
        members += MIN(to, end(&set->runs[low])) - MAX(from, start(&set->runs[low]));
    return (uint32_t)members;
}

void fence_name_encode(const struct rank_set *set, struct span tag, struct buf *out)
{
    buf_bytes(out, tag);
    for (size_t i = 0; i < set->count; i++) {
        buf_u32(out, set->runs[i].world);
        buf_u32(out, set->runs[i].first);
        buf_u32(out, set->runs[i].count);
    }
}

bool fence_name_decode(struct rank_set *set, struct span name)
{
    struct reader r = reader_of(name);

    reader_bytes(&r);
    while (reader_more(&r)) {
        struct rank_run run;

        run.world = reader_u32(&r);
        run.first = reader_u32(&r);
        run.count = reader_u32(&r);
        reader_require(&r, run.count > 0 && (uint64_t)run.first + run.count <= MAX_RANKS &&
                               (set->count == 0 || start(&run) > end(&set->runs[set->count - 1])));
        rank_set_add(set, run.world, run.first, run.count);
    }
    return reader_done(&r) && set->count > 0;
}
