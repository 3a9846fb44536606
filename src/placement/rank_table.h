/* The launcher's record of an attempt's ranks: where each runs, and how it ended. It makes no
 * system call. */
#pragma once

#include "base/list.h"
#include "placement/hosts.h"
#include "placement/world.h"

enum exit_flag {
    EXIT_JOINED = 1,       /* it spoke PMI or PMIx */
    EXIT_FINALIZED = 2,    /* and called finalize */
    EXIT_PROVOKED = 4,     /* muster had signalled it to end */
    EXIT_LINKS_MPI = 8,    /* it never joined, though its program links an MPI library */
    EXIT_OUTSTAYED = 16,   /* it, or the program behind it, got SIGKILL at the end of the grace */
    EXIT_WAS_LEAVING = 32, /* the roll call found it on its way out, before any signal */
    EXIT_ABORTED = 64,     /* it had called MPI_Abort; only the launcher sets this */
};

struct rank_exit {
    uint32_t rank;
    uint32_t wait_status;
    uint8_t flags;
    uint64_t cpu_us, peak_bytes;
    struct span details; /* of a failure; see blame/death.h */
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
    RANK_LOST, /* its host was lost first */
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
    uint32_t a_joiner, an_absentee; /* among those that exited with 0; NO_RANK if there is none */
    uint32_t a_deserter;            /* a fence misses it, and its exit has yet to be heard */
};

enum { DEATHS_LISTED = 1024 };

/* A rank that failed or was lost, and not because the attempt was ending. */
struct rank_death {
    uint32_t world, rank, host; /* WORLD is its index */
    uint16_t wait_status;
    bool lost;
};

struct rank_table {
    const struct hosts *hosts;
    struct list worlds; /* in the order of their start */
    struct table by_id;
    struct host_load {
        uint32_t busy; /* live ranks */
        bool used;     /* it has had some */
    } * loads;
    size_t nloads;
    uint64_t total, live; /* TOTAL includes the worlds that have been removed */
    uint64_t dead;
    struct rank_death *deaths; /* the first DEATHS_LISTED, as they were heard of */
    size_t ndeaths;
};

void rank_table_init(struct rank_table *t, const struct hosts *hosts);
void rank_table_fini(struct rank_table *t);

struct world_record *rank_table_add_take(struct rank_table *t, struct world *world);
void rank_table_remove(struct rank_table *t, struct world_record *w);
struct world_record *rank_table_world(const struct rank_table *t, uint32_t id); /* or NULL */
/* For going through them. Each is NULL at the end. */
struct world_record *rank_table_first(const struct rank_table *t);
struct world_record *rank_table_next(const struct world_record *w);

uint32_t rank_table_busy(const struct rank_table *t, uint32_t host);
const char *rank_table_host(const struct rank_table *t, const struct world_record *w,
                            uint32_t rank);
/* "rank 3 on n2". Valid until the next call. */
const char *rank_table_name(const struct rank_table *t, const struct world_record *w,
                            uint32_t rank);

/* RANK is live. */
void rank_table_note_exit(struct rank_table *t, struct world_record *w, const struct rank_exit *e);
/* For a rank that has exited. A lost one is listed already. */
void rank_table_list_death(struct rank_table *t, const struct world_record *w, uint32_t rank);
void rank_table_note_lost(struct rank_table *t, struct world_record *w, uint32_t rank);
