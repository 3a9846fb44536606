/* A simple job: one rank in a pool, with no restart, time limit or files to ship. Most tasks of a
 * sweep are such jobs, and a pool may run tens of thousands at once.
 *
 * While all goes well there is nothing to decide, so a simple job only shows the rank's output and
 * waits for its success. On any other news the owner turns it into a struct job, which goes on as
 * if it had been there from the start. So every rule about failures is in one place. */
#pragma once

#include "job/job.h"

struct simple_job {
    struct world *world;
    struct naming naming;
    uint64_t started_ms; /* since 1970 */
    struct buf shown;    /* as in struct evidence */
    bool has_succeeded, has_sent_end;
    uint8_t answers; /* see END_ANSWERS */
};

/* Each function takes the SETUP and GRANT that a struct job would have had. */

/* Places the rank, and tells its host to start it. NULL, with nothing sent, if the job is not a
 * simple one. */
struct simple_job *simple_job_start(const struct job_setup *setup, const struct job_grant *grant);
/* False if M needs a struct job. */
bool simple_job_take(struct simple_job *s, const struct job_setup *setup,
                     const struct job_grant *grant, const struct message *m);
bool simple_job_is_over(const struct simple_job *s); /* and so has succeeded */
/* Call before the next wait after simple_job_take. Once the job is over, call it only once. */
void simple_job_advance(struct simple_job *s, const struct job_setup *setup,
                        const struct job_grant *grant);
/* Frees S, which is not over, and returns the job that takes its place. */
struct job *simple_job_promote(struct simple_job *s, const struct job_setup *setup,
                               const struct job_grant *grant);
void simple_job_free(struct simple_job *s);
