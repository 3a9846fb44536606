/* What a job's attempts share. */
#pragma once

#include "console/output.h"
#include "plan/plan.h"

struct job_context {
    struct loop *loop;
    struct plan *plan;
    struct output *output;
    struct sender tree;
    uint32_t id;
    const struct host_info *info; /* by host */
    struct buf hosts;             /* those that know of the job, and are not lost */
    uint32_t last_world;          /* the number that was given out last */

    /* The first world's hosts, in order; the others are spares. NULL for all of the plan's. */
    const uint32_t *active;
    size_t nactive;
    bool may_grow; /* the owner looks out for hosts that a spawn adds to the plan */
    bool growing;  /* until those are ready */
};

static inline void send_to_job(const struct job_context *job, struct message m)
{
    m.hosts = buf_span(&job->hosts);
    message_send(job->tree, &m);
}
