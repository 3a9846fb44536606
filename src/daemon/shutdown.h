/* How a job ends on one host: SIGTERM, the grace, SIGKILL, a moment for strays that hold the ranks'
 * pipes, the sweep, the last output, the files. */
#pragma once

#include "daemon/ranks.h"

enum ending_stage {
    STAGE_RUNNING,
    STAGE_GRACE,    /* ranks have had SIGTERM */
    STAGE_KILLED,   /* and SIGKILL */
    STAGE_STRAYS,   /* they have exited, but their pipes are still open */
    STAGE_SWEEPING, /* everything else gets SIGKILL */
    STAGE_DRAINING, /* the pipes may still hold output */
    STAGE_CLEAN,
};

/* All zeros, but for RANKS, is a job that is running. */
struct job_end {
    struct ranks *ranks;
    enum ending_stage stage;
    struct timer timer;
    uint64_t deadline_ms; /* of the grace, and later of the sweep */
    uint64_t bytes_seen;
    bool at_once;
};

/* May be called again, to cut the grace short. */
void job_end_begin(struct job_end *e, bool at_once);
void job_end_advance(struct job_end *e); /* call before each wait */
