/* The types that a job and its owner share. job/job.h says what a job is. */
#pragma once

#include "blame/cause.h"
#include "console/output.h"
#include "console/stdin.h"

struct job;

/* The stages up to JOB_END are the phases of an attempt. */
enum job_stage {
    JOB_JOIN,   /* waiting for hosts to join */
    JOB_LAUNCH, /* waiting for daemons to come up, or for a pool's slots */
    JOB_SHIP,
    JOB_RUN,
    JOB_END,
    JOB_PAUSE, /* before a restart */
    JOB_OVER,
};

/* Whether the whole job is ending, and not just one attempt. */
enum job_ending {
    ENDING_NONE,
    ENDING_ON_HOSTS,   /* the hosts have been told to end the job, and each will answer */
    ENDING_WITH_FLEET, /* the owner is also ending the daemons, and will call job_hosts_gone */
};

struct job_ops {
    void (*send)(void *ctx, const struct message *m);
    bool (*is_congested)(void *ctx, enum lane lane);
    /* Appends the words that follow "waiting for ", while the job has no hosts. */
    void (*describe_wait)(void *ctx, struct buf *out);

    /* The rest may be NULL. */
    void (*list_spares)(void *ctx, struct strv *names);
    void (*ask_relay)(void *ctx); /* see struct deadline_ops; the answer goes to job_confirm_time */
    /* One of the job's timers or workers has finished, so the owner must call job_advance before
     * the next wait. An owner that advances the job before every wait has no use for this. */
    void (*wake)(void *ctx);
};

/* Everything that is pointed to is borrowed. */
struct job_setup {
    struct loop *loop;
    const struct plan *plan; /* the job works on a copy */
    struct options *options; /* NULL, or what replaces the plan's */
    const struct apps *apps; /* NULL, or what replaces the options' */
    struct output *output;
    struct input *input; /* NULL if the job reads no stdin */
    uint32_t number;     /* from 1 to MAX_JOBS, and unique among the jobs of one tree */
    const char *name;    /* NULL, or what to call the job where many jobs share one stderr */
    bool may_gain_hosts; /* the owner serves job_wanted_hosts */
    const struct job_ops *ops;
    void *ctx;
};

/* What a pool says of the slots that it grants. */
struct pool_terms {
    uint32_t cpus_each;     /* the CPUs that go with a slot, on the host where they are fewest */
    uint32_t host_ms;       /* the pool's --host-timeout */
    uint16_t reattach_port; /* 0 unless the pool's daemons may re-attach */
};

/* The hosts for an attempt. INFO and ACTIVE are borrowed until the next grant. */
struct job_grant {
    const struct hosts *hosts;    /* the job numbers its hosts as this list does */
    const struct host_info *info; /* by host */
    struct span up;               /* the set of hosts that have a daemon */
    const uint32_t *active; /* the hosts for the first world, in rank order; NULL for all hosts */
    size_t nactive;
    const struct pool_terms *pool; /* NULL outside a pool */
    bool starts_no_ranks;          /* the hosts only get the job's settings */
};
