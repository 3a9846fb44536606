/* A job that has a fleet to itself, and ends the fleet when it ends. This is the part that a plain
 * launch and --doctor have in common. This module makes no system call. */
#pragma once

#include "console/progress.h"
#include "hosts/checks.h"
#include "job/job.h"

/* The owner embeds this as its first member, and gets a pointer to it in each callback. */
struct sole_job {
    const struct sole_job_ops *ops;
    struct output *output;
    struct fleet *fleet;
    struct job *job;
    struct checks *checks; /* NULL without --check and --check-pairs */
    struct progress progress;
    bool has_gathered; /* the fleet knows its hosts, and the job has been told */
    bool keeps_fleet;  /* while the owner sets this, the job ends and leaves the fleet up */
    bool insisted;     /* the fleet has been ended with END_SURELY or END_AT_ONCE */
};

struct sole_job_ops {
    /* Looks after the job's hosts and calls job_advance. Called until the job stops changing. */
    void (*step)(struct sole_job *s);
    /* Whether the job is still waiting for hosts to come up. */
    bool (*awaits_hosts)(const struct sole_job *s);
    bool (*unreached)(struct sole_job *s, uint32_t host,
                      const struct error *why);                /* see fleet_ops */
    bool (*take)(struct sole_job *s, const struct message *m); /* false if M is malformed */
    struct checks_ops checks;                                  /* their context is the sole job */
    /* NULL, or what keeps the job from running once it has its hosts, for --status. */
    const char *other_wait;
    void (*list_spares)(const struct sole_job *s, struct strv *names); /* may be NULL */
};

/* What an owner is made from. Everything is borrowed. */
struct sole_job_setup {
    struct loop *loop;
    struct plan *plan;
    struct host_access access;
    struct output *output;
    struct input *input; /* may be NULL */
};

void sole_job_init(struct sole_job *s, const struct sole_job_setup *setup,
                   const struct sole_job_ops *ops);
void sole_job_fini(struct sole_job *s);

/* Call before each wait. False once the job and the fleet are over. */
bool sole_job_advance(struct sole_job *s);
/* For the owner's step: advances the fleet, and returns true if the job may be given hosts now. */
bool sole_job_can_start(struct sole_job *s);
/* A host has failed before the ranks started. That fails the job only if too few hosts are left. */
void sole_job_note_failed_host(struct sole_job *s, enum cause cause, const struct error *why);
void sole_job_kill(struct sole_job *s); /* after job_stop: ends the ranks with no grace period */
/* Tells the hosts that joined how the job ended. */
void sole_job_say_goodbye(struct sole_job *s, const struct error *verdict);
