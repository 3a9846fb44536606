/* Everything that a job leaves in a host's file systems. The record is in memory that the daemon
 * shares with its guard, so that either can clean up after the other. A job that needs no directory
 * never gets one. */
#pragma once

#include <limits.h>
#include <time.h>

#include "base/error.h"
#include "daemon/segments.h"

struct scratch {
    char name[32];            /* of both directories */
    char directory[PATH_MAX]; /* empty until it is made */
    bool has_shared_memory;

    char job_name[64];
    uint32_t wired_worlds; /* how many may have had an MPI library running */
    struct segments segments;
    time_t shipped_date;
    bool has_results; /* ranks started among the shipped files, so what they wrote there stays */

    uint32_t host_ms; /* for the guard: how long the daemon may stay stopped */
};

struct scratch *scratch_new(void);
/* The job's private directory: in PREFERRED, which may be NULL, or else in a usual place. With
 * ROOM, it must hold that many bytes and allow programs to run. */
const char *scratch_directory(struct scratch *s, const char *preferred, uint64_t room,
                              struct error *err);
/* The name of a private directory in /dev/shm, which the caller frees; NULL if there can be none.
 */
char *scratch_shared_memory_path(const struct scratch *s);
void scratch_make_shared_memory(struct scratch *s);

/* Says what it keeps, and what it cannot remove. */
void scratch_remove(struct scratch *s, const char *host);
