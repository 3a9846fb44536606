/* Deals the ranks of a world out to hosts. Free slots go first; then it wraps round all slots. */
#pragma once

#include "placement/hosts.h"
#include "placement/placement.h"

enum deal_order {
    BY_SLOT, /* fill a host, then go on to the next */
    BY_NODE, /* one rank for each host in turn */
};

struct deal_policy {
    enum deal_order map;  /* decides how many ranks a host gets */
    enum deal_order rank; /* decides which they are */
    bool refuse_overfill;
    bool map_in_turns, rank_in_turns; /* by node, each host takes its TURN of ranks, not one */
};

struct mapper;

/* HOSTS is borrowed. BUSY, if given, counts the ranks that each host already runs. */
struct mapper *mapper_new(const struct hosts *hosts, const uint32_t *busy);
void mapper_free(struct mapper *m);

/* From now on a round is these, in which a host may come several times, and not each host once. */
void mapper_follow(struct mapper *m, const struct mention *order, size_t count);

/* Places the next COUNT ranks. ONLY, if given, names some of the hosts, with slots of its own. */
bool mapper_deal(struct mapper *m, uint32_t count, const struct hosts *only,
                 struct deal_policy policy, struct error *err);
void mapper_put(struct mapper *m, uint32_t host, uint32_t count);

/* Hands over the result, and returns the number of hosts in it. */
uint32_t mapper_finish(struct mapper *m, struct placement *out);
