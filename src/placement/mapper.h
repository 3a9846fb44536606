/* Assigns the ranks of a world to hosts, as cards are dealt. Free slots are filled first. If ranks
 * remain, further rounds go over all the slots again, which oversubscribes the hosts. */
#pragma once

#include "placement/hosts.h"
#include "placement/placement.h"

enum deal_order {
    BY_SLOT, /* fill a host, then go on to the next */
    BY_NODE, /* one rank for each host in turn */
};

struct deal_policy {
    enum deal_order map;  /* decides how many ranks a host gets */
    enum deal_order rank; /* decides which rank numbers a host gets */
    bool refuse_overfill; /* fail instead of oversubscribing */
    /* With BY_NODE, each host takes as many ranks at a time as its `turn` field says, not one. */
    bool map_in_turns, rank_in_turns;
};

struct mapper;

/* HOSTS is borrowed. BUSY, if given, counts the ranks that each host already runs. */
struct mapper *mapper_new(const struct hosts *hosts, const uint32_t *busy);
void mapper_free(struct mapper *m);

/* Makes each round follow ORDER, in which a host may appear several times, instead of visiting each
 * host once. */
void mapper_follow(struct mapper *m, const struct mention *order, size_t count);

/* Places the next COUNT ranks. If ONLY is not NULL, the ranks go only to its hosts, which must be
 * among the mapper's, and ONLY's slot counts apply. */
bool mapper_deal(struct mapper *m, uint32_t count, const struct hosts *only,
                 struct deal_policy policy, struct error *err);
/* Places the next COUNT ranks on HOST, whatever its slots. */
void mapper_put(struct mapper *m, uint32_t host, uint32_t count);

/* Moves the finished placement to OUT, and returns the number of hosts that have ranks. */
uint32_t mapper_finish(struct mapper *m, struct placement *out);
