#include "placement/placement.h"

#include "placement/host_set.h"

enum { MAX_PMI_MAPPING = 673 }; /* bytes; MPICH 4.0 crashes on a longer PMI_process_mapping */

void placement_fini(struct placement *p)
{
    free(p->blocks);
    *p = (struct placement){0};
}

static uint32_t end_rank(const struct block *b)
{
    return b->first_rank + b->hosts * b->each;
}

void placement_append(struct placement *p, uint32_t host, uint32_t node, uint32_t count)
{
    struct block *last = p->count ? &p->blocks[p->count - 1] : NULL;
    uint32_t rank = last ? end_rank(last) : 0;

    if (last && last->hosts == 1 && last->first_host == host) {
        last->each += count;
    } else {
        last = PUSH(p->blocks, p->count);
        *last = (struct block){
            .first_rank = rank, .first_host = host, .first_node = node, .hosts = 1, .each = count};
    }

    struct block *before = p->count > 1 ? last - 1 : NULL;
    if (before && before->each == last->each && before->first_host + before->hosts == host &&
        before->first_node + before->hosts == node) {
        before->hosts++;
        p->count--;
    }
}

void placement_renumber(struct placement *p, const uint32_t *numbers)
{
    struct placement renumbered = {0};
    struct placement_cursor at = {0};

    for (struct share s; placement_next(p, &at, &s);)
        placement_append(&renumbered, numbers[s.host], s.node, s.count);
    placement_fini(p);
    *p = renumbered;
}

static int compare_rank(const void *key, const void *element)
{
    uint32_t rank = *(const uint32_t *)key;
    const struct block *b = element;

    return rank < b->first_rank ? -1 : rank >= end_rank(b);
}

uint32_t placement_host_of(const struct placement *p, uint32_t rank)
{
    const struct block *b =
        p->count ? bsearch(&rank, p->blocks, p->count, sizeof *b, compare_rank) : NULL;

    return b ? b->first_host + (rank - b->first_rank) / b->each : NO_HOST;
}

uint32_t placement_local_rank(const struct placement *p, uint32_t rank)
{
    uint32_t host = placement_host_of(p, rank), before = 0;

    for (const struct block *b = p->blocks; b < p->blocks + p->count && b->first_rank <= rank;
         b++) {
        uint32_t first = b->first_rank + (host - b->first_host) * b->each;

        if (host >= b->first_host && host - b->first_host < b->hosts)
            before += MIN(rank - first, b->each);
    }
    return before;
}

bool placement_next(const struct placement *p, struct placement_cursor *at, struct share *out)
{
    if (at->block == p->count)
        return false;

    const struct block *b = &p->blocks[at->block];
    *out = (struct share){.host = b->first_host + at->step,
                          .node = b->first_node + at->step,
                          .first_rank = b->first_rank + at->step * b->each,
                          .count = b->each};
    if (++at->step == b->hosts)
        *at = (struct placement_cursor){at->block + 1, 0};
    return true;
}

/* The mapping covers every rank explicitly. Other libraries repeat a pattern that is too short, but
 * Intel MPI does not. */
char *placement_pmi_mapping(const struct placement *p)
{
    struct buf text = {0};

    buf_puts(&text, "(vector");
    for (const struct block *b = p->blocks; b < p->blocks + p->count; b++) {
        const uint32_t triple[] = {b->first_node, b->hosts, b->each};

        for (size_t i = 0; i < LENGTH(triple); i++) {
            buf_puts(&text, i ? "," : ",(");
            buf_decimal(&text, triple[i]);
        }
        buf_u8(&text, ')');
        if (text.len > MAX_PMI_MAPPING)
            break;
    }
    buf_puts(&text, ")");

    char *mapping = xstrdup(text.len <= MAX_PMI_MAPPING ? buf_string(&text) : "");
    buf_fini(&text);
    return mapping;
}

void placement_hosts(const struct placement *p, size_t nhosts, struct buf *out)
{
    bool *has_ranks = xcalloc(nhosts, sizeof *has_ranks);
    struct placement_cursor at = {0};

    for (struct share s; placement_next(p, &at, &s);)
        has_ranks[s.host] = true;
    for (uint32_t host = 0; host < nhosts; host++)
        host_set_add(out, host, has_ranks[host]);
    free(has_ranks);
}

void placement_encode(const struct placement *p, uint32_t first, uint32_t end, struct buf *out)
{
    for (size_t i = 0; i < p->count; i++) {
        const struct block *b = &p->blocks[i];
        uint32_t from = MAX(b->first_host, first), to = MIN(b->first_host + b->hosts, end);

        if (from >= to)
            continue;
        buf_u32(out, to - from);
        buf_u32(out, b->each);
        buf_u32(out, b->first_rank + (from - b->first_host) * b->each);
        buf_u32(out, from);
        buf_u32(out, b->first_node + (from - b->first_host));
    }
    buf_u32(out, 0);
}

void placement_decode(struct placement *p, struct reader *r, uint32_t ranks)
{
    uint32_t lowest = 0;

    for (struct block b; (b.hosts = reader_u32(r));) {
        b.each = reader_u32(r);
        b.first_rank = reader_u32(r);
        b.first_host = reader_u32(r);
        b.first_node = reader_u32(r);
        reader_require(r, b.each > 0 && b.first_rank >= lowest &&
                              b.first_rank + (uint64_t)b.hosts * b.each <= ranks &&
                              (uint64_t)b.first_host + b.hosts <= MAX_HOSTS);
        if (r->failed)
            return;
        *PUSH(p->blocks, p->count) = b;
        lowest = end_rank(&b);
    }
}
