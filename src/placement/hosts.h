/* An ordered set of hosts and their slots, and the parser of host lists such as
 * a:2,n[01-64],[::1]:4. A host's name is passed as it is to the launch agent, such as ssh; nothing
 * here resolves it. */
#pragma once

#include "base/error.h"
#include "base/strv.h"
#include "base/table.h"
#include "placement/limits.h"

struct host {
    char *name;
    uint32_t slots;
    uint32_t max_slots; /* 0 for no ceiling */
    bool per_core;      /* no count was given: the slots are the host's cores, once known */
    bool bare;          /* the list or file named the host without a count */
    uint16_t port;      /* the port for ssh; 0 if not given */
    uint32_t turn;      /* ranks that the host takes at a time when dealing in turns (mapper.h) */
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
void hosts_copy(struct hosts *to, const struct hosts *from);      /* overwrites TO */
uint32_t hosts_find(const struct hosts *hosts, const char *name); /* or NO_HOST */
uint32_t hosts_total_slots(const struct hosts *hosts);            /* capped at MAX_RANKS + 1 */
/* Adds a copy of HOST. If the name is already present, HOST's slots are added to that entry. */
bool hosts_add(struct hosts *hosts, const struct host *host, struct error *err);
/* Copies the hosts of FROM that TO lacks. Hosts that TO already has keep their slots. */
bool hosts_add_missing(struct hosts *to, const struct hosts *from, struct error *err);

/* Adds the hosts of one NAME[:SLOTS] pattern, whose name may hold ranges. LIKE supplies every field
 * that the pattern does not give. If LIKE has a name, that is a user name, and each host becomes
 * USER@HOST. */
bool hosts_add_pattern(struct hosts *hosts, struct span pattern, struct host like,
                       struct error *err);
/* Adds each pattern in LIST, which is separated by commas or white space. A name without a count
 * has one slot. */
bool hosts_add_list(struct hosts *hosts, struct span list, struct error *err);

/* Adds NAMES to OUT as a list, in order, with each run of consecutive numbers as a range:
 * n[01-03],n07. */
void hosts_abbreviate(const struct strv *names, struct buf *out);

bool hosts_parse_slots(struct span text, uint32_t *slots, struct error *err);
