/* The questions that an owner may ask of a job. */
#pragma once

#include "job/types.h"

uint32_t job_id(const struct job *job); /* the job's number, as messages carry it */
enum job_stage job_stage(const struct job *job);
uint32_t job_stage_changes(const struct job *job); /* how often the stage has changed */
enum job_ending job_ending(const struct job *job);
bool job_must_end(const struct job *job);      /* the attempt has failed, and cannot go on */
bool job_has_lost_host(const struct job *job); /* in this attempt */
bool job_is_stopped(const struct job *job);    /* job_stop was called, or time ran out */
bool job_is_shipping(const struct job *job);
int job_interrupt(const struct job *job); /* the signal to muster that stopped the job, or 0 */
uint32_t job_restarts(const struct job *job);
const struct rank_table *job_ranks(const struct job *job); /* of this attempt */
uint32_t job_blamed_host(const struct job *job); /* for the last attempt's failure, or NO_HOST */
bool job_has_used_host(const struct job *job, uint32_t host); /* for any rank of this attempt */
/* Whether the attempt may be ended so that the next one can use more hosts. */
bool job_may_restart_to_grow(const struct job *job);
/* NULL, unless a spawn has named new hosts. Then it is the granted list with those appended. */
const struct hosts *job_wanted_hosts(const struct job *job);
/* The --warn-signal that the job has sent because the whole allocation is ending, or 0. */
int job_allocation_warning(const struct job *job);

struct job_failure {
    enum cause cause;
    uint32_t host; /* of the rank that failed first, or NO_HOST */
    bool is_final; /* its status is one of --final-status */
};

/* How the last attempt that is over has failed, with the words for it in TEXT. False if it has
 * succeeded. */
bool job_last_failure(const struct job *job, struct job_failure *out, struct buf *text);
