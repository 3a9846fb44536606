/* The launcher's record of every rank: where it runs, and how it ended. It makes no system call. */
#pragma once

#include "job/hosts.h"
#include "job/world.h"
#include "tree/message.h"

struct rank_record {
    uint32_t pid; /* 0 until it has started */
    uint16_t wait_status;
    uint8_t flags; /* enum exit_flag */
    bool exited;
    uint64_t cpu_us, peak_bytes;
};

struct roster_world {
    const struct world *plan;
    struct rank_record *ranks;
    uint32_t started, exited;
    uint32_t a_joiner, an_absentee; /* among those that exited with 0; NO_RANK if there is none */
};

struct roster {
    const struct hosts *hosts;
    struct roster_world *worlds;
    size_t nworlds;
    uint32_t *busy; /* live ranks, by host */
    uint64_t total, live;
};

void roster_init(struct roster *r, const struct hosts *hosts);
void roster_fini(struct roster *r);
void roster_add_world(struct roster *r, const struct world *world); /* borrowed */

struct rank_record *roster_find(const struct roster *r, uint32_t world,
                                uint32_t rank); /* or NULL */
const char *roster_host(const struct roster *r, uint32_t world, uint32_t rank);
/* "rank 3 on n2". Valid until the next call. */
const char *roster_name(const struct roster *r, uint32_t world, uint32_t rank);

/* False if there is no such rank, or this is not news. */
bool roster_note_exit(struct roster *r, const struct rank_exit *e);
bool roster_note_started(struct roster *r, struct reader *message);
