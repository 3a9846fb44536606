/* An ordered set of hosts and their slots, and the lists that name them: a:2,n[01-64],[::1]:4.
 * A name is an opaque word for the agent; nothing here resolves it. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "placement/limits.h"

struct host {
    char *name;
    uint32_t slots;
    uint32_t max_slots; /* 0 for no ceiling */
    bool per_core;      /* no count was given: the slots are the host's cores, once known */
    bool bare;          /* it came with no count */
    uint16_t port;      /* ssh's; 0 if not given */
    uint32_t turn;      /* see struct deal_policy */
};

/* One appearance of a host in a list or a file. */
struct mention {
    uint32_t host, slots;
    bool bare;
};

struct hosts {
    struct host *v;
    size_t count;
    struct table index;
    struct mention *order;
    size_t mentions;
};

void hosts_fini(struct hosts *hosts);
uint32_t hosts_find(const struct hosts *hosts, const char *name); /* or NO_HOST */
uint32_t hosts_total_slots(const struct hosts *hosts); /* at most one past the limit of ranks */
/* Copies HOST. Repeats of a name add their slots up. */
bool hosts_add(struct hosts *hosts, const struct host *host, struct error *err);
/* Copies those of FROM that TO lacks. The others keep their slots. */
bool hosts_add_missing(struct hosts *to, const struct hosts *from, struct error *err);

/* Adds one NAME[:SLOTS], whose name may hold ranges. What it leaves unsaid is taken from LIKE,
 * whose name, if any, is a user's to put before each host's. */
bool hosts_add_pattern(struct hosts *hosts, struct span pattern, struct host like,
                       struct error *err);
/* The same for patterns between commas or spaces. A name without a count has one slot. */
bool hosts_add_list(struct hosts *hosts, struct span list, struct error *err);

bool hosts_parse_slots(struct span text, uint32_t *slots, struct error *err);
