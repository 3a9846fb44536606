/* The state of a world whose ranks are being started, for rank_start.c and rank_prepare.c. */
#pragma once

#include "daemon/rank_env.h"
#include "daemon/rank_spawn.h"
#include "rank/affinity.h"
#include "rank/mpi_detect.h"

enum { BATCHES = 3 }; /* that workers may be starting at once */

/* Ranks that a worker starts together. */
struct batch {
    struct starter *starter;
    struct starting_rank *ranks;
    size_t first, count; /* COUNT is 0 while the batch is free */
    uint64_t expectation;
};

struct starter {
    struct host_world *world; /* NULL once the world has stopped waiting for the workers */
    struct loop *loop;
    size_t next;                      /* the first rank that is in no batch */
    unsigned spawning, most_spawning; /* batches in the hands of workers: now, and at most */
    bool crowded;                     /* the host has more ranks than CPUs */
    bool failed;
    bool finished; /* all ranks have started; only AFFINITY is still in use */
    bool warned_of_memory;
    bool names_error_files; /* the user has not set ERROR_FILE_VARIABLE */
    struct strv debug_command;
    uint32_t facts[FACT_COUNT];
    struct host_affinity affinity;
    struct buf pids;       /* the payload of MSG_STARTED */
    struct timer deadline; /* --launch-timeout, for the step that a worker is taking */
    _Atomic pid_t locator; /* the thread that last looked for a program */

    /* Workers use the fields below, so the loop leaves them alone while a worker is busy. */
    struct program program; /* the program of the next rank */
    uint32_t app;
    uint32_t threads;           /* 0, or the guess for OMP_NUM_THREADS */
    struct interfaces networks; /* the interfaces that the ranks should use */
    char *job_directory;        /* NULL unless files were shipped */
    enum mpi_library library;
    bool shares_topology;
    char *hwloc_xml;
    bool one_by_one;
    struct batch batches[BATCHES];
    size_t capacity; /* of each batch, in ranks */
    struct process_limits limits;
    int no_input;
    const struct host_files *files;
};
