/* The launcher's record of an attempt's ranks: where each runs, and how each ended. This module
 * makes no system call. */
#pragma once

#include "base/list.h"
#include "placement/hosts.h"
#include "placement/world.h"

/* What is known about a rank that has exited. */
enum exit_flag {
    EXIT_JOINED = 1,       /* the rank connected to PMI or PMIx */
    EXIT_FINALIZED = 2,    /* the rank also called finalize */
    EXIT_PROVOKED = 4,     /* muster had signalled the rank to end */
    EXIT_LINKS_MPI = 8,    /* the rank never connected, though its program links an MPI library */
    EXIT_OUTSTAYED = 16,   /* the rank, or the program it wraps, got SIGKILL when the grace ended */
    EXIT_WAS_LEAVING = 32, /* the roll call found the rank already exiting, before any signal */
    EXIT_ABORTED = 64,     /* the rank had called MPI_Abort; only the launcher sets this flag */
};

struct rank_exit {
    uint32_t rank;
    uint32_t wait_status;
    uint8_t flags;
    uint64_t cpu_us, peak_bytes;
    struct span details; /* for a failure, what the host found out; see blame/death.h */
};

struct rank_abort {
    uint32_t rank, code;
    struct span text;
};

static inline bool exit_is_failure(const struct rank_exit *e)
{
    return e->wait_status || (e->flags & (EXIT_JOINED | EXIT_FINALIZED)) == EXIT_JOINED;
}

enum rank_state {
    RANK_LIVE, /* running, or about to */
    RANK_EXITED,
    RANK_LOST, /* the rank's host was lost before the rank exited */
};

struct rank_record {
    uint32_t pid; /* 0 until it has started */
    uint16_t wait_status;
    uint8_t flags; /* enum exit_flag */
    uint8_t state; /* enum rank_state */
    uint64_t cpu_us, peak_bytes;
};

struct world_record {
    struct list_link link;
    struct world *plan;
    struct rank_record *ranks;
    uint32_t started, live;
    /* Two examples among the ranks that exited with status 0: one that connected to PMI or PMIx,
     * and one that did not. Each is NO_RANK if there is no such rank. */
    uint32_t a_joiner, an_absentee;
    /* A rank that left without entering a fence, and whose exit is yet to be reported; or
     * NO_RANK. */
    uint32_t a_deserter;
};

enum { DEATHS_LISTED = 1024 };

/* A rank that failed or was lost, other than as a result of the attempt's ending. */
struct rank_death {
    uint32_t world, rank, host; /* WORLD is the world's index, not its id */
    uint16_t wait_status;
    bool lost;
};

struct rank_table {
    const struct hosts *hosts;
    struct list worlds; /* in the order of their start */
    struct table by_id;
    struct host_load {
        uint32_t busy; /* live ranks and helpers */
        bool used;     /* the host has had a rank in this attempt */
    } * loads;
    size_t nloads;
    uint64_t total, live;  /* counts of ranks; TOTAL includes worlds that have been removed */
    uint64_t live_helpers; /* helpers count in neither TOTAL nor LIVE */
    uint64_t dead;
    struct rank_death *deaths; /* the first DEATHS_LISTED deaths, in the order they were reported */
    size_t ndeaths;
};

void rank_table_init(struct rank_table *t, const struct hosts *hosts);
void rank_table_fini(struct rank_table *t);

struct world_record *rank_table_add_take(struct rank_table *t, struct world *world);
void rank_table_remove(struct rank_table *t, struct world_record *w);
struct world_record *rank_table_world(const struct rank_table *t, uint32_t id); /* or NULL */
/* These iterate over the worlds in the order of their start, and return NULL at the end. */
struct world_record *rank_table_first(const struct rank_table *t);
struct world_record *rank_table_next(const struct world_record *w);

uint32_t rank_table_busy(const struct rank_table *t, uint32_t host);
const char *rank_table_host(const struct rank_table *t, const struct world_record *w,
                            uint32_t rank);
/* "rank 3 on n2". Valid until the next call. */
const char *rank_table_name(const struct rank_table *t, const struct world_record *w,
                            uint32_t rank);

/* Records an exit. The rank must still be in state RANK_LIVE. */
void rank_table_note_exit(struct rank_table *t, struct world_record *w, const struct rank_exit *e);
/* Adds a rank that has exited to the list of deaths. For a lost rank, rank_table_note_lost() does
 * that itself. */
void rank_table_list_death(struct rank_table *t, const struct world_record *w, uint32_t rank);
void rank_table_note_lost(struct rank_table *t, struct world_record *w, uint32_t rank);
