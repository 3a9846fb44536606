/* A world is one MPI_COMM_WORLD: the job's first, or one that a rank spawned. */
#pragma once

#include "base/address.h"
#include "base/strv.h"
#include "placement/placement.h"

/* In arguments and variables, this stands for the directory of the shipped files on each host. */
#define SHIP_PLACEHOLDER "{ship}"

struct app {
    struct strv argv;
    struct strv env;  /* its own variables */
    uint32_t exports; /* how many of the job's -x came before it */
    char *inherit;    /* NULL for all of the job's environment, else the names to keep of it */
    char *directory;  /* NULL for the launcher's */
    char *path;       /* NULL, or where to look for the program before PATH */
    char *hosts;      /* NULL, or a list of the hosts to use */
    char *hostfile, *add_hosts, *add_hostfile; /* NULL, or the info keys of a spawn */
    uint32_t count;                            /* 0 until the launcher has settled it */
};

struct apps {
    struct app *v;
    size_t count;
};

struct pin {
    uint32_t rank;
    char *cpus;
};

/* On a tree, one number names a job and a world of it. Its low bits are 0 for the job itself. A
 * number is used again once it has been forgotten everywhere; jobs count from 1. */
enum { WORLD_BITS = 15, MAX_JOBS = (1 << (32 - WORLD_BITS)) - 1 };

static inline uint32_t job_of(uint32_t world)
{
    return world >> WORLD_BITS << WORLD_BITS;
}

static inline bool world_is_within(uint32_t world, uint32_t world_or_job)
{
    return world == world_or_job || job_of(world) == world_or_job;
}

struct world {
    unsigned shares; /* owners beyond the first */
    uint32_t id;
    uint32_t
        index; /* what users see: 0 for an attempt's first, then 1 and up as they are spawned */
    uint32_t restart; /* the attempt's number */
    char *name;       /* for PMI and PMIx; random, and never used again */
    char *fabric;     /* a random key for the PSM2 fabric, the same in all of an attempt's worlds */
    uint32_t size, nodes, universe;
    struct apps apps; /* in the order of their ranks */
    struct placement placement;
    char *mapping;    /* PMI_process_mapping */
    struct pin *pins; /* from a rank file, by rank */
    size_t npins;

    char *parent_name; /* of the world that spawned it, or NULL */
    uint32_t parent_rank;
    struct strv preput; /* keys and values in turn, for its store */

    struct address master; /* where rank 0 can be reached, and a port that is free there */
    uint16_t master_port;
    struct addresses good, bad; /* networks; see placement/networks.h */
};

void apps_fini(struct apps *apps);
void apps_copy(struct apps *to, const struct apps *from); /* TO is empty */
void apps_encode(const struct apps *apps, struct buf *out);
void apps_decode(struct apps *apps, struct reader *r);

struct world *world_share(struct world *w); /* each owner frees it */
void world_free(struct world *w);
/* Writes as much as hosts FIRST up to END need to know. */
void world_encode(const struct world *w, uint32_t first, uint32_t end, struct buf *out);
struct world *world_decode(struct reader *r);                /* NULL if the reader fails */
const char *world_pin(const struct world *w, uint32_t rank); /* or NULL */

struct local_ranks {
    struct local_rank {
        uint32_t rank, app;
    } * v;
    size_t count;
    uint32_t node;
};

/* The ranks of one host, in order. The caller frees OUT's array. */
void world_local_ranks(const struct world *w, uint32_t host, struct local_ranks *out);

/* "rank 3", or "rank 3 of spawned world 1". Valid until the next call. */
const char *rank_name(uint32_t index, uint32_t rank);
