#include "job/rank_set.h"

#include "job/limits.h"

void rank_set_fini(struct rank_set *g)
{
    free(g->runs);
    *g = (struct rank_set){0};
}

void rank_set_add(struct rank_set *g, uint32_t world, uint32_t first, uint32_t count)
{
    *PUSH(g->runs, g->count) = (struct rank_run){world, first, count};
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

void rank_set_normalize(struct rank_set *g)
{
    size_t last = 0;

    if (g->count == 0)
        return;
    qsort(g->runs, g->count, sizeof *g->runs, by_start);
    for (size_t i = 1; i < g->count; i++) {
        struct rank_run *kept = &g->runs[last];

        if (start(&g->runs[i]) <= end(kept))
            kept->count = (uint32_t)(MAX(end(kept), end(&g->runs[i])) - start(kept));
        else
            g->runs[++last] = g->runs[i];
    }
    g->count = last + 1;
}

uint32_t rank_set_overlap(const struct rank_set *g, uint32_t world, uint32_t first, uint32_t count)
{
    uint64_t from = position(world, first), to = from + count, members = 0;
    size_t low = 0;

    for (size_t high = g->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (end(&g->runs[middle]) <= from)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < g->count && start(&g->runs[low]) < to; low++)
        members += MIN(to, end(&g->runs[low])) - MAX(from, start(&g->runs[low]));
    return (uint32_t)members;
}

void fence_name_encode(const struct rank_set *g, struct span tag, struct buf *out)
{
    buf_bytes(out, tag);
    for (size_t i = 0; i < g->count; i++) {
        buf_u32(out, g->runs[i].world);
        buf_u32(out, g->runs[i].first);
        buf_u32(out, g->runs[i].count);
    }
}

bool fence_name_decode(struct rank_set *g, struct span name)
{
    struct reader r = reader_of(name);

    reader_bytes(&r);
    while (reader_more(&r)) {
        struct rank_run run;

        run.world = reader_u32(&r);
        run.first = reader_u32(&r);
        run.count = reader_u32(&r);
        reader_require(&r, run.count > 0 && (uint64_t)run.first + run.count <= MAX_RANKS &&
                               (g->count == 0 || start(&run) > end(&g->runs[g->count - 1])));
        rank_set_add(g, run.world, run.first, run.count);
    }
    return reader_done(&r) && g->count > 0;
}
