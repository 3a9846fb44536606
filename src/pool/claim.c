#include "pool/claim.h"

#include "base/text.h"

static uint64_t divide_up(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

/* What one rank uses up on HOST. A rank that is bound to more CPUs than go with one slot also takes
 * the slots of those CPUs. */
static struct resources cost_of_rank(const struct slots *s, const struct claim *c, uint32_t host)
{
    const struct demand *d = c->demand;
    struct resources all = s->v[host].all;
    uint64_t cpus = 0, gpus = (uint64_t)d->gpus * GPU_PARTS / MAX(d->gpu_sharers, 1);

    if (d->unit == WHOLE_HOST)
        cpus = all.cpus;
    else if (d->unit && !d->width)
        cpus = slots_cpus_each(s, host);
    else if (d->unit)
        cpus = d->width * divide_up(all.cpus, MAX(s->v[host].info.places[d->unit], 1));
    cpus = MIN(cpus, all.cpus + 1);

    uint64_t slots = c->shares_cpus ? 1 : divide_up(cpus * MIN(all.slots, all.cpus), all.cpus);
    return (struct resources){.slots = (uint32_t)MAX(slots, 1),
                              .cpus = (uint32_t)cpus,
                              .gpus = (uint32_t)MIN(gpus, UINT32_MAX)};
}

/* What C may use of a host just now. */
static struct resources available(const struct host_slots *h, const struct claim *c)
{
    struct resources have = h->free;

    if (h->standing != STANDING_OPEN)
        return (struct resources){0};
    if (have.slots < h->all.slots)
        have.slots -= MIN(h->withheld, have.slots);
    if (!slots_gpus_suit(h, c->demand->gpu_sharers))
        have.gpus = 0;
    return c->is_launch ? have : resources_less(have, resources_less(h->lent, h->borrowed));
}

static bool keeps_off(const struct slots *s, const struct claim *c, uint32_t host)
{
    return s->v[host].standing == STANDING_BARRED ||
           (!c->takes_any_host && (s->v[host].is_avoided || (c->shuns && host == c->shunned)));
}

/* How many of C's ranks fit on a host: now, or when it is IDLE. */
static uint32_t room_on(const struct slots *s, const struct claim *c, uint32_t host, bool idle)
{
    const struct host_slots *h = &s->v[host];
    struct resources have = idle ? h->all : available(h, c);

    if (have.slots == 0 || keeps_off(s, c, host))
        return 0;

    struct resources each = cost_of_rank(s, c, host);
    uint32_t room = have.slots / each.slots;
    if (each.gpus)
        room = MIN(room, have.gpus / each.gpus);
    if (each.cpus && !(c->shares_cpus && have.cpus == h->all.cpus))
        room = MIN(room, have.cpus / each.cpus);
    return room;
}

/* The ranks that C wants on each host that it uses, or 0 for any number. */
static uint32_t quota_on(const struct slots *s, const struct claim *c, uint32_t host)
{
    const struct demand *d = c->demand;
    uint64_t places = d->place ? MAX(s->v[host].info.places[d->place], 1) : 1;

    return (uint32_t)MIN(d->per_place * places, MAX_RANKS);
}

static size_t candidates(const struct slots *s, const struct claim *c)
{
    return c->named.count ? c->named.count : s->count;
}

static uint32_t candidate(const struct claim *c, size_t i)
{
    return c->named.count ? c->named.v[i].host : (uint32_t)i;
}

static void add(struct portions *p, uint32_t host, uint32_t ranks)
{
    *PUSH(p->v, p->count) = (struct portion){.host = host, .ranks = ranks};
}

static int by_host(const void *a, const void *b)
{
    uint32_t x = ((const struct portion *)a)->host, y = ((const struct portion *)b)->host;

    return x < y ? -1 : x > y;
}

static int most_ranks_first(const void *a, const void *b)
{
    uint32_t x = ((const struct portion *)a)->ranks, y = ((const struct portion *)b)->ranks;

    return x > y ? -1 : x < y ? 1 : by_host(a, b);
}

static bool pick_named(const struct slots *s, const struct claim *c, bool idle,
                       struct portions *out)
{
    for (const struct portion *p = c->named.v; p < c->named.v + c->named.count; p++) {
        if (!s->v[p->host].all.slots || room_on(s, c, p->host, idle) < p->ranks)
            return false;
        add(out, p->host, p->ranks);
    }
    return true;
}

static bool pick_by_quota(const struct slots *s, const struct claim *c, bool idle,
                          struct portions *out)
{
    uint32_t left = c->ranks;

    for (size_t i = 0; left && i < candidates(s, c); i++) {
        uint32_t host = candidate(c, i), ranks = MIN(quota_on(s, c, host), left);

        if (room_on(s, c, host, idle) >= ranks) {
            add(out, host, ranks);
            left -= ranks;
        }
    }
    return left == 0;
}

static bool pick_if_room(const struct slots *s, const struct claim *c, uint32_t host, bool idle,
                         struct portions *out)
{
    bool fits = room_on(s, c, host, idle) >= c->ranks;

    if (fits)
        add(out, host, c->ranks);
    return fits;
}

/* The fullest host that holds the whole job, which leaves the emptier ones for larger jobs. A
 * launch stays on its task's host if it can. */
static bool pick_one_host(const struct slots *s, const struct claim *c, bool idle,
                          struct portions *out)
{
    struct free_cursor at = {.free = MIN(c->ranks, FREE_CLASSES)};
    uint32_t best = NO_HOST, least = UINT32_MAX;

    if (!idle && !c->named.count) {
        bool found = c->is_launch && pick_if_room(s, c, c->home, idle, out);

        for (uint32_t host; !found && slots_next_free(s, &at, &host);)
            found = pick_if_room(s, c, host, idle, out);
        return found;
    }
    /* In the idle pool the only question is whether the job fits, so the first host will do. */
    for (size_t i = 0; i < candidates(s, c) && (idle ? best == NO_HOST : least > c->ranks); i++) {
        uint32_t room = room_on(s, c, candidate(c, i), idle);

        if (room >= c->ranks && room < least) {
            best = candidate(c, i);
            least = room;
        }
    }
    if (best != NO_HOST)
        add(out, best, c->ranks);
    return best != NO_HOST;
}

static bool pick_several_hosts(const struct slots *s, const struct claim *c, bool idle,
                               struct portions *out)
{
    uint32_t left = c->ranks;
    struct free_cursor at = {.free = 1};
    bool by_index = !idle && !c->named.count;

    for (uint32_t i = 0, host; by_index ? slots_next_free(s, &at, &host) : i < candidates(s, c);
         i++) {
        host = by_index ? host : candidate(c, i);

        uint32_t room = room_on(s, c, host, idle);
        if (room)
            add(out, host, room);
    }
    if (out->count == 0)
        return false;
    qsort(out->v, out->count, sizeof *out->v, most_ranks_first);
    if (c->demand->spread) {
        out->count = MIN(out->count, left);
        for (size_t i = out->count; i--; left -= out->v[i].ranks)
            out->v[i].ranks = MIN(out->v[i].ranks, left / (uint32_t)(i + 1));
    } else {
        size_t used = 0;

        for (; left && used < out->count; left -= out->v[used++].ranks)
            out->v[used].ranks = MIN(out->v[used].ranks, left);
        out->count = used;
    }
    qsort(out->v, out->count, sizeof *out->v, by_host);
    return left == 0;
}

static bool pick(const struct slots *s, const struct claim *c, bool idle, struct portions *out)
{
    const struct demand *d = c->demand;
    bool fits = d->exact       ? pick_named(s, c, idle, out)
                : d->per_place ? pick_by_quota(s, c, idle, out)
                               : (!d->spread && pick_one_host(s, c, idle, out)) ||
                                     pick_several_hosts(s, c, idle, out);

    if (!fits)
        portions_fini(out);
    return fits;
}

/* The most ranks like C's that the idle pool holds. */
static uint32_t capacity(const struct slots *s, const struct claim *c)
{
    uint64_t total = 0;

    for (size_t i = 0; i < candidates(s, c); i++) {
        uint32_t room = room_on(s, c, candidate(c, i), true);
        uint32_t quota = quota_on(s, c, candidate(c, i));

        total += !quota ? room : room >= quota ? quota : 0;
    }
    return (uint32_t)MIN(total, MAX_RANKS);
}

static bool find_named(const struct slots *s, struct claim *c, struct error *err)
{
    const struct demand *d = c->demand;
    bool local_is_named = false;

    for (size_t i = 0; i < d->hosts.count; i++) {
        const struct host *h = &d->hosts.v[i];
        uint32_t host = hosts_find(&s->names, h->name);

        if (host == NO_HOST && span_is(span_of(h->name), "localhost"))
            host = s->local_host;
        if (host == NO_HOST)
            return fail(err, "%s is not one of the pool's hosts", h->name);
        if (host == s->local_host && local_is_named)
            return fail(err, "the job names %s twice", s->names.v[host].name);
        if (d->exact && !s->v[host].all.slots)
            return fail(err, "the pool has lost %s", h->name);
        if (d->exact && s->v[host].standing == STANDING_BARRED)
            return fail(err, "the pool has set %s aside", h->name);
        local_is_named |= host == s->local_host;
        add(&c->named, host, h->slots);
    }
    return true;
}

static bool fits_when_idle(const struct slots *s, struct claim *c)
{
    const struct demand *d = c->demand;
    struct portions portions = {0};

    c->ranks = d->exact ? 0 : d->ranks;
    for (size_t i = 0; d->exact && i < c->named.count; i++)
        c->ranks += c->named.v[i].ranks;
    if (!d->exact && (!d->ranks || (d->oversubscribe && c->shares_cpus && !d->per_place)))
        c->ranks = MIN(capacity(s, c), d->ranks ? d->ranks : MAX_RANKS);

    bool fits = c->ranks && pick(s, c, true, &portions);
    portions_fini(&portions);
    return fits;
}

static bool refuse(const struct slots *s, const struct claim *c, struct error *err)
{
    const struct demand *d = c->demand;
    uint32_t ranks = MAX(d->ranks, 1);
    uint64_t hosts = s->usable, gpus = 0;
    struct buf each = {0};

    for (const struct portion *p = c->named.v; d->exact && p < c->named.v + c->named.count; p++)
        if (room_on(s, c, p->host, true) < p->ranks)
            return fail(err, "the job puts %u rank%s on %s, where the pool has room for %u",
                        p->ranks, plural(p->ranks), s->names.v[p->host].name,
                        room_on(s, c, p->host, true));
    if (s->all == 0)
        return fail(err, "the pool has lost all its hosts");
    for (size_t i = 0; i < s->count; i++)
        gpus += s->v[i].all.gpus / GPU_PARTS;
    if (d->gpu_sharers)
        buf_printf(&each, ", %u to a GPU", d->gpu_sharers);
    else if (d->gpus)
        buf_printf(&each, " with %u GPU%s each", d->gpus, plural(d->gpus));
    if (d->per_place)
        buf_printf(&each, ", %u to a %s", d->per_place, d->place ? "place" : "host");
    buf_printf(&each, ", and %s room for %u: it has %llu slot%s",
               c->named.count ? "on the job's hosts the pool has" : "the pool has", capacity(s, c),
               (unsigned long long)s->all, plural(s->all));
    if (d->gpus)
        buf_printf(&each, " and %llu GPU%s", (unsigned long long)gpus, plural(gpus));
    fail(err, "the job needs %u rank%s%s on %llu host%s", ranks, plural(ranks), buf_string(&each),
         (unsigned long long)hosts, plural(hosts));
    buf_fini(&each);
    return d->gpus || d->per_place
               ? false
               : hint(err, "give the pool more slots, or the job --oversubscribe");
}

static bool fits_somehow(const struct slots *s, struct claim *c)
{
    c->shares_cpus = c->demand->unit > LEVEL_CORE;
    if (fits_when_idle(s, c))
        return true;
    c->shares_cpus = true;
    return fits_when_idle(s, c);
}

bool slots_admit(const struct slots *s, const struct demand *d, struct claim *c, struct error *err)
{
    claim_fini(c);
    c->demand = d;
    c->takes_any_host = false;
    if (!find_named(s, c, err))
        return false;
    if (fits_somehow(s, c))
        return true;
    c->takes_any_host = true;
    return fits_somehow(s, c) || refuse(s, c, err);
}

void claim_fini(struct claim *c)
{
    portions_fini(&c->named);
}

bool slots_can_spare(const struct slots *s, const struct claim *c, uint32_t host)
{
    struct claim without = *c;

    without.takes_any_host = false;
    without.shuns = true;
    without.shunned = host;
    return fits_when_idle(s, &without);
}

static void take(struct slots *s, const struct claim *c, const struct portions *all,
                 struct portion *p)
{
    struct resources each = cost_of_rank(s, c, p->host);
    uint64_t ranks = p->ranks;

    slots_occupy(s, all, p,
                 (struct resources){.slots = (uint32_t)MIN(ranks * each.slots, UINT32_MAX),
                                    .cpus = (uint32_t)MIN(ranks * each.cpus, UINT32_MAX),
                                    .gpus = (uint32_t)MIN(ranks * each.gpus, UINT32_MAX)});
}

/* A job goes back to the host where it failed only if no other has room, and no other job has
 * failed there just before. */
static bool pick_now(const struct slots *s, const struct claim *c, struct portions *out)
{
    struct claim lenient = *c;

    lenient.shuns = false;
    return pick(s, c, false, out) ||
           (c->shuns && !s->v[c->shunned].is_failing && pick(s, &lenient, false, out));
}

bool slots_take(struct slots *s, const struct claim *c, struct portions *out)
{
    if (s->free < c->ranks || !pick_now(s, c, out))
        return false;
    out->gpu_sharers = c->demand->gpu_sharers;
    out->is_borrowed = c->is_launch;
    for (size_t i = 0; i < out->count; i++)
        take(s, c, out, &out->v[i]);
    return true;
}

void slots_reserve(struct slots *s, const struct claim *c, struct portions *out)
{
    for (size_t i = 0; i < candidates(s, c); i++) {
        uint32_t host = candidate(c, i), quota = quota_on(s, c, host);
        uint32_t wanted = c->demand->exact ? c->named.v[i].ranks
                          : quota          ? MIN(quota, c->ranks)
                                           : c->ranks;
        uint32_t ranks = s->v[host].free.slots ? MIN(wanted, room_on(s, c, host, true)) : 0;

        if (ranks) {
            add(out, host, ranks);
            take(s, c, out, &out->v[out->count - 1]);
        }
    }
}
