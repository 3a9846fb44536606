/* A job that gets its hosts from a pool: a submitted job or a task. The job is made when the first
 * slots are granted, so the wait in the queue counts toward no time limit. */
#pragma once

#include "job/simple.h"
#include "pool/grant.h"
#include "pool/health.h"

struct pooled_job_ops {
    struct job_ops job;
    void (*renew)(void *ctx); /* as lease_renew */
    /* Called when an attempt is over: before a restart, and once at the end. F is NULL for a
     * success.
     */
    void (*attempt_ended)(void *ctx, const struct failure *f);
    /* Asked before a restart, until it returns true. May be NULL. */
    bool (*may_restart)(void *ctx);
};

struct pooled_job {
    struct job_setup setup; /* its plan is from request_init, and its number comes with a grant */
    bool exact;             /* the plan has its own hosts, which the grant's match one for one */
    const struct pooled_job_ops *ops;

    struct job *job;           /* NULL until it is needed */
    struct simple_job *simple; /* NULL, or what a task runs as until then */
    struct grant grant;
    bool has_slots, lost_host;
    bool needs_new_slots;  /* for a restart; the owner may set this */
    bool has_attempt;      /* one has begun, and ATTEMPT_ENDED has yet to be called for it */
    uint32_t unable_host;  /* the first that could not start the attempt's ranks, or NO_HOST */
    uint64_t began_ms;     /* of the attempt */
    struct error *refusal; /* NULL, or why the job never began */
};

/* SETUP needs no number and no ops. The job then waits for its first grant. */
void pooled_job_init(struct pooled_job *p, struct job_setup setup, bool exact,
                     const struct pooled_job_ops *ops);
void pooled_job_fini(struct pooled_job *p);

void pooled_job_grant_take(struct pooled_job *p, struct grant grant);
bool pooled_job_take(struct pooled_job *p, const struct message *m);
bool pooled_job_advance(struct pooled_job *p); /* call before each wait; false once it is over */

bool pooled_job_has_begun(const struct pooled_job *p);      /* it has had slots */
bool pooled_job_is_over(const struct pooled_job *p);        /* it has begun, and ended */
uint64_t pooled_job_started_ms(const struct pooled_job *p); /* since 1970; once it has begun */

void pooled_job_stop(struct pooled_job *p, enum cause cause, const struct error *why);
/* The pool has had the warning signal. Ranks that run may finish, but no others start. */
void pooled_job_warn(struct pooled_job *p, const struct error *why);
/* The --warn-signal that the job has sent because the whole allocation is ending, or 0. */
int pooled_job_allocation_warning(const struct pooled_job *p);
/* The pool's fleet is over, or the pool's process is gone. */
void pooled_job_abandon(struct pooled_job *p, const struct error *why);
struct error pooled_job_verdict(const struct pooled_job *p);
