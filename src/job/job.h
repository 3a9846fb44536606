/* A job: one request, with its stdio, its attempts and its verdict. A job has an owner, which
 * grants it hosts and carries its messages: a plain launch, the doctor, or a pool. job/news.h takes
 * the hosts' messages, and job/summary.h describes the job to the user. */
#pragma once

#include "job/queries.h"
#include "plan/naming.h"

struct job *job_new(const struct job_setup *setup);
void job_free(struct job *job); /* once it is over */

/* Says what the job is waiting for, which its report times. STAGE is JOB_JOIN or JOB_LAUNCH. */
void job_await_hosts(struct job *job, enum job_stage stage);
/* Gives a waiting job its hosts, and starts the attempt. For a job that runs, this answers
 * job_wanted_hosts, and only INFO and UP are read. */
void job_grant(struct job *job, const struct job_grant *grant);
/* In place of job_grant, for a job whose hosts already run its first world; see job/simple.h. */
void job_adopt_take(struct job *job, const struct job_grant *grant, const struct naming *naming,
                    struct world *world);
/* Gives the job a new number, between attempts and after job_hosts_gone. */
void job_renumber(struct job *job, uint32_t number);
/* Before the first grant: an earlier launcher has already begun this many attempts. */
void job_count_restarts(struct job *job, uint32_t attempts);
/* Call before the next wait after any call that changes the job, after WAKE, and before every wait
 * while job_is_shipping. Call again for as long as job_stage_changes goes up. */
void job_advance(struct job *job);
bool job_is_due_to_end(const struct job *job); /* the next job_advance ends the attempt */

/* HOST has failed a check, and is set aside. Shows WHY after WORDS, the last lines of the check,
 * and keeps both for --status and the report. */
void job_note_sick_host(struct job *job, const char *host, const struct error *why,
                        struct span words);
void job_fail(struct job *job, enum cause cause, const struct error *why); /* only this attempt */
void job_stop(struct job *job, enum cause cause, const struct error *why); /* with no restart */
void job_finish(
    struct job *job);           /* ends a job that started no ranks; by itself that is no failure */
void job_kill(struct job *job); /* after job_stop: ends the ranks with no grace period */
void job_signal(struct job *job, int number);
/* Time is nearly up. Ranks that run may finish, but no others start; WHY is then the verdict. */
void job_start_no_more(struct job *job, const struct error *why);
void job_await_fleet(struct job *job); /* moves an ending job on to ENDING_WITH_FLEET */
void job_confirm_time(struct job *job, uint64_t stopped_ms); /* see deadlines_confirm */
