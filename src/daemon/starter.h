/* The state of a world whose ranks are being started, for rank_start.c, rank_prepare.c and
 * rank_spawn.c. */
#pragma once

#include "base/spawn.h"
#include "daemon/rank_env.h"
#include "rank/affinity.h"
#include "rank/mpi_detect.h"

enum { BATCHES = 3 }; /* the loop prepares one batch while the others exec */

/* Must not change until the rank has called exec or died. */
struct starting_rank {
    struct spawn how;
    struct affinity *affinity; /* large, so NULL unless the rank is bound */
    struct buf env;            /* kept between batches, to reuse its memory */
    struct buf argv;           /* empty unless the arguments differ from rank to rank */
    int memory_error;          /* the errno of a refused memory policy */
    struct spawn_slot slot;
};

/* Ranks whose execs are awaited together. A zeroed batch is free. */
struct batch {
    struct starter *starter;
    struct starting_rank *ranks;
    size_t capacity, first, count; /* COUNT is 0 while the batch is free */
    uint64_t expectation;
    struct watch execs; /* a pipe that each rank holds open until it calls exec or dies */
};

struct starter {
    struct host_world *world; /* NULL once the world has stopped waiting for the start */
    struct loop *loop;
    size_t next;       /* the first rank that is in no batch */
    unsigned spawning; /* batches that are awaited */
    bool crowded;      /* the host has more ranks than CPUs */
    bool failed;
    bool finished; /* all ranks have started; only AFFINITY is still in use */
    bool warned_of_memory;
    bool names_error_files; /* the user has not set ERROR_FILE_VARIABLE */
    struct strv debug_command;
    uint32_t facts[FACT_COUNT];
    struct host_affinity affinity;
    struct buf pids;       /* the payload of MSG_STARTED */
    struct timer deadline; /* --launch-timeout, for the present step */
    _Atomic pid_t locator; /* the thread that last looked for a program */

    /* A worker, and ranks that have yet to call exec, use the fields below. */
    struct program program; /* the program of the next rank */
    uint32_t app;
    uint32_t threads;           /* 0, or the guess for OMP_NUM_THREADS */
    struct interfaces networks; /* the interfaces that the ranks should use */
    char *job_directory;        /* NULL unless files were shipped */
    enum mpi_library library;
    bool shares_topology;
    char *hwloc_xml;
    struct batch batches[BATCHES];
    struct process_limits limits;
    int no_input;
    const struct host_files *files;
};
