#include "pool/slots.h"

enum { WORD_BITS = 64 };

static struct resources sum(struct resources a, struct resources b)
{
    return (struct resources){
        .slots = a.slots + b.slots, .cpus = a.cpus + b.cpus, .gpus = a.gpus + b.gpus};
}

struct resources resources_less(struct resources a, struct resources b)
{
    return (struct resources){.slots = a.slots - MIN(a.slots, b.slots),
                              .cpus = a.cpus - MIN(a.cpus, b.cpus),
                              .gpus = a.gpus - MIN(a.gpus, b.gpus)};
}

static uint64_t *set_of(const struct slots *s, uint32_t free_slots)
{
    return s->by_free + free_slots * s->words;
}

/* Adds HOST to the totals and the index if SIGN is 1, and removes it from them if SIGN is -1. Every
 * change to a host stands between a removal and an addition. */
static void tally(struct slots *s, uint32_t host, int64_t sign)
{
    const struct host_slots *h = &s->v[host];
    uint32_t class = MIN(h->free.slots, FREE_CLASSES);

    if (!h->all.slots || h->standing == STANDING_BARRED)
        return;
    s->all += (uint64_t)(sign * h->all.slots);
    s->free += (uint64_t)(sign * h->free.slots);
    s->usable += (size_t)sign;
    s->hosts_with_free[class] += (uint32_t)sign;
    set_of(s, class)[host / WORD_BITS] ^= UINT64_C(1) << host % WORD_BITS;
}

static void set_free(struct slots *s, uint32_t host, struct resources left)
{
    tally(s, host, -1);
    s->v[host].free = left;
    tally(s, host, 1);
}

bool slots_next_free(const struct slots *s, struct free_cursor *at, uint32_t *host)
{
    for (; at->free <= FREE_CLASSES; at->free++, at->next = 0) {
        while (s->hosts_with_free[at->free] && at->next < s->count) {
            uint64_t rest = set_of(s, at->free)[at->next / WORD_BITS] >> at->next % WORD_BITS;

            if (rest) {
                *host = at->next + (uint32_t)__builtin_ctzll(rest);
                at->next = *host + 1;
                return true;
            }
            at->next += WORD_BITS - at->next % WORD_BITS;
        }
    }
    return false;
}

void slots_rename(struct slots *s, const struct hosts *hosts)
{
    struct error ignored; /* each name was accepted when it entered the plan */

    for (uint32_t host = 0; host < s->count; host++)
        tally(s, host, -1);
    hosts_fini(&s->names);
    for (size_t i = 0; i < hosts->count; i++)
        hosts_add(&s->names, &hosts->v[i], &ignored);
    while (s->count < hosts->count)
        PUSH(s->v, s->count)->standing = STANDING_OPEN;
    free(s->by_free);
    s->words = s->count / WORD_BITS + 1;
    s->by_free = xcalloc((FREE_CLASSES + 1) * s->words, sizeof *s->by_free);
    for (uint32_t host = 0; host < s->count; host++)
        tally(s, host, 1);
}

void slots_gain(struct slots *s, uint32_t host, const struct host_info *info)
{
    struct resources all = {.slots = s->names.v[host].slots,
                            .cpus = MAX(info->cpus, 1),
                            .gpus = MIN(info->gpus, UINT32_MAX / GPU_PARTS) * GPU_PARTS};

    host_info_fini(&s->v[host].info);
    s->v[host] = (struct host_slots){.info = host_info_copy(info), .all = all, .free = all};
    tally(s, host, 1);
}

void slots_init(struct slots *s, const struct hosts *hosts, const struct host_info *info)
{
    *s = (struct slots){.local_host = NO_HOST};
    slots_rename(s, hosts);
    for (uint32_t host = 0; host < s->count; host++)
        slots_gain(s, host, &info[host]);
}

void slots_fini(struct slots *s)
{
    for (size_t i = 0; i < s->count; i++)
        host_info_fini(&s->v[i].info);
    free(s->v);
    free(s->by_free);
    hosts_fini(&s->names);
}

void slots_lose(struct slots *s, uint32_t host)
{
    tally(s, host, -1);
    s->v[host] = (struct host_slots){.info = s->v[host].info};
}

void slots_set_standing(struct slots *s, uint32_t host, enum standing standing)
{
    tally(s, host, -1);
    s->v[host].standing = standing;
    tally(s, host, 1);
}

uint32_t slots_cpus_each(const struct slots *s, uint32_t host)
{
    return MAX(s->v[host].all.cpus / MAX(s->v[host].all.slots, 1), 1);
}

bool slots_gpus_suit(const struct host_slots *h, uint32_t sharers)
{
    return h->free.gpus == h->all.gpus || h->gpu_sharers == sharers;
}

void slots_occupy(struct slots *s, const struct portions *all, struct portion *p,
                  struct resources wanted)
{
    struct host_slots *h = &s->v[p->host];
    struct resources left = resources_less(h->free, wanted), got = resources_less(h->free, left);

    if (h->free.gpus == h->all.gpus)
        h->gpu_sharers = all->gpu_sharers;
    if (all->is_borrowed)
        h->borrowed = sum(h->borrowed, got);
    p->taken = sum(p->taken, got);
    set_free(s, p->host, left);
}

void slots_vacate(struct slots *s, struct portions *p)
{
    for (struct portion *each = p->v; each < p->v + p->count; each++) {
        struct host_slots *h = &s->v[each->host];

        if (p->is_borrowed)
            h->borrowed = resources_less(h->borrowed, each->taken);
        h->lent = resources_less(h->lent, each->lent);
        set_free(s, each->host, sum(h->free, each->taken));
        each->taken = each->lent = (struct resources){0};
    }
}

void portions_fini(struct portions *p)
{
    free(p->v);
    *p = (struct portions){0};
}

void slots_give_back(struct slots *s, struct portions *p)
{
    slots_vacate(s, p);
    portions_fini(p);
}

void slots_lend(struct slots *s, struct portions *p, bool with_gpus)
{
    for (struct portion *each = p->v; each < p->v + p->count; each++) {
        struct host_slots *h = &s->v[each->host];
        struct resources loan = each->taken;

        if (!with_gpus)
            loan.gpus = 0;
        each->taken = resources_less(each->taken, loan);
        each->lent = sum(each->lent, loan);
        h->lent = sum(h->lent, loan);
        set_free(s, each->host, sum(h->free, loan));
    }
}

bool slots_reclaim(struct slots *s, struct portions *p)
{
    for (const struct portion *each = p->v; each < p->v + p->count; each++) {
        const struct host_slots *h = &s->v[each->host];
        struct resources lacking = resources_less(each->lent, h->free);

        if (lacking.slots || lacking.cpus || lacking.gpus ||
            (each->lent.gpus && !slots_gpus_suit(h, p->gpu_sharers)))
            return false;
    }
    for (struct portion *each = p->v; each < p->v + p->count; each++) {
        slots_occupy(s, p, each, each->lent);
        s->v[each->host].lent = resources_less(s->v[each->host].lent, each->lent);
        each->lent = (struct resources){0};
    }
    return true;
}
