/* The description of a world, which the launcher sends to the daemons. A world is one
 * MPI_COMM_WORLD: the first of an attempt, or one that a rank spawned. */
#pragma once

#include "base/address.h"
#include "base/strv.h"
#include "placement/placement.h"

/* In arguments and variables, this stands for the directory of the shipped files on each host. */
#define SHIP_PLACEHOLDER "{ship}"

/* One program of a world, such as one part of a command line that is split by ':'. */
struct app {
    struct strv argv;
    struct strv env;  /* variables that are set for this program alone */
    uint32_t exports; /* how many of the job's -x options came before this program */
    char *inherit;    /* the names of the job's variables to pass on, or NULL for all */
    char *directory;  /* the working directory, or NULL for the launcher's */
    char *path;       /* directories to search for the program before PATH, or NULL */
    char *hosts;      /* a list of the hosts to use, or NULL */
    char *hostfile, *add_hosts, *add_hostfile; /* values of MPI_Comm_spawn's info keys, or NULL */
    uint32_t count;                            /* ranks; 0 until the launcher has decided */
    bool is_helper;
};

struct apps {
    struct app *v;
    size_t count;
};

/* The CPUs that a rank file gives to one rank. */
struct pin {
    uint32_t rank;
    char *cpus;
};

/* Within a tree, one 32-bit id names both a job and one of its worlds. The high bits number the
 * job, from 1. The low WORLD_BITS number the world, and are 0 in the id of the job itself. An id is
 * reused once every node has forgotten it. */
enum { WORLD_BITS = 15, MAX_JOBS = (1 << (32 - WORLD_BITS)) - 1 };

static inline uint32_t job_of(uint32_t world)
{
    return world >> WORLD_BITS << WORLD_BITS;
}

static inline bool world_is_within(uint32_t world, uint32_t world_or_job)
{
    return world == world_or_job || job_of(world) == world_or_job;
}

/* The index of the world that holds an attempt's --helper programs. */
#define HELPERS_WORLD UINT32_MAX

struct world {
    unsigned shares; /* references besides the first; see world_share() */
    uint32_t id;
    struct world *original; /* NULL, or the world that owns all but the placement */
    uint32_t index; /* the number that users see: 0 for the first world, then 1 and up as spawned */
    uint32_t restart; /* the attempt's number */
    char *name;       /* the name for PMI and PMIx; random, and never reused */
    char *fabric;     /* a random key for the PSM2 fabric, the same in all of an attempt's worlds */
    uint32_t size, nodes, universe;
    struct apps apps; /* in the order of their ranks */
    struct placement placement;
    char *mapping;    /* PMI_process_mapping */
    struct pin *pins; /* from a rank file; sorted by rank */
    size_t npins;

    char *parent_name; /* the name of the world that spawned this one, or NULL */
    uint32_t parent_rank;
    struct strv preput; /* keys and values in turn, which the world's PMI store starts with */

    struct address master; /* an address of rank 0's host; MASTER_PORT is free there */
    uint16_t master_port;
    /* The address and free port of the host of helper 0, or of rank 0 in a job with no helpers. */
    struct address head;
    uint16_t head_port;
    struct world *helpers;      /* in a first world at the launcher: the helpers' world, or NULL */
    struct addresses good, bad; /* networks; see placement/networks.h */
};

static inline bool world_is_helpers(const struct world *w)
{
    return w->index == HELPERS_WORLD;
}

void apps_fini(struct apps *apps);
void apps_copy(struct apps *to, const struct apps *from); /* TO must be empty */
void apps_encode(const struct apps *apps, struct buf *out);
void apps_decode(struct apps *apps, struct reader *r);

void apps_keep(struct apps *apps, bool helpers); /* keeps only the helpers, or only the others */

struct world *world_share(struct world *w); /* adds a reference, which world_free() drops */
/* A view of W with an empty placement of its own, in which a pool gives its own host numbers. */
struct world *world_unplaced(struct world *w);
void world_free(struct world *w);
/* Encodes W for hosts FIRST to END - 1, leaving out the placement and pins of other hosts. */
void world_encode(const struct world *w, uint32_t first, uint32_t end, struct buf *out);
struct world *world_decode(struct reader *r); /* NULL if the reader fails */
/* The CPUs that a rank file gives RANK, or NULL. */
const char *world_pin(const struct world *w, uint32_t rank);

struct local_ranks {
    struct local_rank {
        uint32_t rank, app;
    } * v;
    size_t count;
    uint32_t node;
};

/* The ranks of one host, in order. The caller frees OUT's array. */
void world_local_ranks(const struct world *w, uint32_t host, struct local_ranks *out);

/* The world's index as text, or "helper". Valid until the next call. */
const char *world_label(uint32_t index);
/* Adds the JSON member "world", which is the index or "helper". */
void world_json(struct buf *out, uint32_t index);

/* "rank 3", "rank 3 of spawned world 1" or "helper 3". Valid until the next call. */
const char *rank_name(uint32_t index, uint32_t rank);
