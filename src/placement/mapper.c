#include "placement/mapper.h"

/* One host's position in a round. A round is one pass over the slots of all the hosts. */
struct entry {
    uint32_t host, slots;
    uint32_t free;  /* slots not yet filled in this round */
    uint32_t dealt; /* ranks of the current program that the host was given, not yet numbered */
};

struct round {
    struct entry *v;
    size_t count;
    size_t next; /* the entry at which the previous program stopped */
};

struct mapper {
    const struct hosts *hosts;
    struct round all;
    bool follows;   /* ALL came from mapper_follow(), so it is not indexed by host */
    uint32_t *load; /* by host: how many ranks it has */
    uint32_t *node; /* by host: its node number plus one, or 0 if it has no rank of this world */
    uint32_t nodes;
    struct placement placement;
};

static struct round round_of(const struct mapper *m, const struct hosts *hosts)
{
    struct round round = {xcalloc(hosts->count, sizeof *round.v), hosts->count, 0};

    for (size_t i = 0; i < hosts->count; i++) {
        uint32_t host = hosts == m->hosts ? (uint32_t)i : hosts_find(m->hosts, hosts->v[i].name);
        uint32_t slots = hosts->v[i].slots;

        round.v[i] =
            (struct entry){.host = host, .slots = slots, .free = slots - MIN(slots, m->load[host])};
    }
    return round;
}

struct mapper *mapper_new(const struct hosts *hosts, const uint32_t *busy)
{
    struct mapper *m = NEW(struct mapper);

    m->hosts = hosts;
    m->load = xcalloc(hosts->count, sizeof *m->load);
    m->node = xcalloc(hosts->count, sizeof *m->node);
    for (size_t i = 0; busy && i < hosts->count; i++)
        m->load[i] = busy[i];
    m->all = round_of(m, hosts);
    return m;
}

void mapper_follow(struct mapper *m, const struct mention *order, size_t count)
{
    free(m->all.v);
    m->all = (struct round){xcalloc(count, sizeof *m->all.v), count, 0};
    m->follows = true;
    for (size_t i = 0; i < count; i++)
        m->all.v[i] =
            (struct entry){.host = order[i].host, .slots = order[i].slots, .free = order[i].slots};
}

void mapper_free(struct mapper *m)
{
    placement_fini(&m->placement);
    free(m->all.v);
    free(m->load);
    free(m->node);
    free(m);
}

void mapper_put(struct mapper *m, uint32_t host, uint32_t count)
{
    if (!m->node[host])
        m->node[host] = ++m->nodes;
    placement_append(&m->placement, host, m->node[host] - 1, count);
}

static uint32_t headroom(const struct mapper *m, uint32_t host)
{
    uint32_t ceiling = m->hosts->v[host].max_slots;

    return ceiling ? ceiling - MIN(ceiling, m->load[host]) : UINT32_MAX;
}

/* Starts another round. False if every host is at its max_slots. */
static bool refill(const struct mapper *m, struct round *round)
{
    bool room = false;

    for (struct entry *entry = round->v; entry < round->v + round->count; entry++) {
        entry->free = MIN(entry->slots, headroom(m, entry->host));
        room |= entry->free > 0;
    }
    round->next = 0;
    return room;
}

static uint32_t turn_of(const struct mapper *m, const struct entry *entry, enum deal_order order,
                        bool in_turns)
{
    return order == BY_SLOT ? UINT32_MAX : in_turns ? MAX(m->hosts->v[entry->host].turn, 1) : 1;
}

static void number_dealt(struct mapper *m, struct round *round, struct deal_policy policy)
{
    for (bool more = true; more;) {
        more = false;
        for (struct entry *entry = round->v; entry < round->v + round->count; entry++) {
            uint32_t count =
                MIN(entry->dealt, turn_of(m, entry, policy.rank, policy.rank_in_turns));

            if (count)
                mapper_put(m, entry->host, count);
            entry->dealt -= count;
            more |= entry->dealt > 0;
        }
    }
}

static bool deal(struct mapper *m, struct round *round, uint32_t count, struct deal_policy policy,
                 struct error *err)
{
    size_t full = 0; /* consecutive entries that had no room */
    bool numbered_as_dealt =
        policy.map == policy.rank && policy.map_in_turns == policy.rank_in_turns;

    if (policy.map == BY_NODE)
        round->next = 0; /* each program starts at the first host, as in Open MPI */
    for (uint32_t left = count; left;) {
        if (full == round->count) {
            if (policy.refuse_overfill || !refill(m, round)) {
                fail(err, "%u ranks do not fit: the hosts have room for %u", count, count - left);
                return hint(err, policy.refuse_overfill ? "add hosts or slots, or --oversubscribe"
                                                        : "add hosts, or raise max_slots");
            }
            full = 0;
        }

        struct entry *entry = &round->v[round->next];
        uint32_t take =
            MIN(MIN(entry->free, left), turn_of(m, entry, policy.map, policy.map_in_turns));

        take = MIN(take, headroom(m, entry->host));
        if (take && numbered_as_dealt)
            mapper_put(m, entry->host, take);
        else
            entry->dealt += take;
        entry->free -= take;
        m->load[entry->host] += take;
        left -= take;
        full = take ? 0 : full + 1;
        if (policy.map == BY_NODE || entry->free == 0 || take == 0)
            round->next = (round->next + 1) % round->count;
    }
    if (!numbered_as_dealt)
        number_dealt(m, round, policy);
    return true;
}

bool mapper_deal(struct mapper *m, uint32_t count, const struct hosts *only,
                 struct deal_policy policy, struct error *err)
{
    if (!only)
        return deal(m, &m->all, count, policy, err);

    struct round round = round_of(m, only);
    bool dealt = deal(m, &round, count, policy, err);
    for (struct entry *entry = round.v; !m->follows && entry < round.v + round.count; entry++) {
        struct entry *shared = &m->all.v[entry->host];

        shared->free = shared->slots - MIN(shared->slots, m->load[entry->host]);
    }
    free(round.v);
    return dealt;
}

uint32_t mapper_finish(struct mapper *m, struct placement *out)
{
    *out = m->placement;
    m->placement = (struct placement){0};
    return m->nodes;
}
