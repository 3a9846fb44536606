/* Implements --summary: what a job has used of the time, CPUs and memory that it was given. */
#pragma once

#include "placement/rank_table.h"

struct standout {
    uint64_t value;
    char name[96]; /* such as "rank 3 on n2" */
};

/* The ranks of one attempt that have exited. */
struct rank_usage {
    struct rank_cpu {
        uint32_t world, rank; /* WORLD is the world's index */
        uint64_t us;
    } * v;
    size_t count;
    uint64_t cpu_us, peak_bytes; /* sums */
    struct standout least_cpu, most_cpu, most_memory;
};

/* A zeroed struct is a job that has not run. */
struct usage {
    struct rank_usage current, last; /* LAST is of the latest attempt that started ranks */
    uint32_t attempts;               /* that started ranks */
    uint64_t first_start_us, start_us, end_us; /* of the first attempt's ranks, and the latest's */
    uint64_t earlier_us;                       /* how long the earlier attempts ran */
};

void usage_free(struct usage *u);
void usage_add_world(struct usage *u, const struct rank_table *table, const struct world_record *w);
/* Ends the current attempt, whose ranks ran between those times. START_US is 0 if none did. */
void usage_end_attempt(struct usage *u, uint64_t start_us, uint64_t end_us);
/* Appends the summary, or nothing if no rank has run. The job began at BEGAN_US. */
void usage_format(const struct usage *u, uint64_t began_us, struct buf *out);
