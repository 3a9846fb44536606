/* A trial: one run of a check's command, as a small job with one rank on each of one or two hosts.
 * Its output is kept, and not shown. This module makes no system call. */
#pragma once

#include "hosts/fleet.h"

/* No job of an owner that runs trials may have a number above this. */
enum { LAST_JOB_BEFORE_TRIALS = MAX_JOBS - MAX_HOSTS };

enum trial_stage { TRIAL_RUNNING, TRIAL_ENDING, TRIAL_OVER };

struct trial {
    struct fleet *fleet;
    struct world *world;
    uint32_t hosts[2];
    size_t nhosts;
    enum trial_stage stage;
    uint8_t running; /* a bit for each of HOSTS whose rank has yet to exit */
    uint8_t owed[2]; /* answers to MSG_END */
    struct timer deadline;
    char *failure;    /* NULL, or what the command did, as in "exited with status 1" */
    struct buf words; /* the end of its output */
};

/* SECOND is NO_HOST for a trial of one host. FIRST leads no other trial that is not over. */
struct trial *trial_start(struct fleet *fleet, const char *command, uint32_t first,
                          uint32_t second);
void trial_free(struct trial *t);
/* The first host of the trial that a message is about, or NO_HOST if it is about none. */
uint32_t trial_leader(const struct message *m);
/* Takes a message about this trial, or a MSG_LOST or MSG_REATTACHED about any hosts. */
void trial_take(struct trial *t, const struct message *m);
