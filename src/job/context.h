/* What a job shares with its attempts, its spawns and its shipping. */
#pragma once

#include "console/output.h"
#include "console/usage.h"
#include "plan/plan.h"

/* How far the job has got with the new hosts that a spawn has named. */
enum growth {
    GROWTH_NONE,
    GROWTH_AWAITING_HOSTS, /* the owner has yet to grant them */
    GROWTH_SHIPPING,       /* the shipped files are on their way to them */
};

struct job_context {
    struct loop *loop;
    struct plan *plan; /* the job's own copy */
    struct output *output;
    struct sender tree;
    void (*wake)(void *ctx); /* see struct job_ops; its argument is TREE's ctx */
    uint32_t id;
    const struct host_info *info; /* by host */
    struct buf hosts;             /* the set of hosts that know of the job, and are not lost */
    uint32_t last_world;          /* the world number that was given out last */

    /* The first world's hosts, in rank order; the others are spares. NULL means all hosts. */
    const uint32_t *active;
    size_t nactive;
    bool may_gain_hosts;
    enum growth growth;
    struct usage *usage; /* NULL without --summary */
};

static inline void send_to_job(const struct job_context *job, struct message m)
{
    m.hosts = buf_span(&job->hosts);
    message_send(job->tree, &m);
}

/* Asks the owner for a job_advance. CONTEXT is a struct job_context, so a timer can call this. */
static inline void wake_owner(void *context)
{
    const struct job_context *job = context;

    if (job->wake)
        job->wake(job->tree.ctx);
}
