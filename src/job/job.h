/* A job: one request, with its stdio, its attempts and its verdict. It reaches its hosts only by
 * messages, and its owner says when they are ready. */
#pragma once

#include "console/stdin.h"
#include "job/attempt.h"
#include "job/awaited.h"
#include "job/deadlines.h"
#include "job/shipping.h"
#include "status/collect.h"

/* Those up to JOB_END are the phases of an attempt. */
enum job_stage {
    JOB_JOIN, /* these two wait for job_start */
    JOB_LAUNCH,
    JOB_SHIP,
    JOB_RUN,
    JOB_END,
    JOB_PAUSE, /* before a restart */
    JOB_OVER,
};

struct job_ops {
    void (*send)(void *ctx, const struct message *m);
    bool (*is_congested)(void *ctx, enum lane lane);
    void (*describe_wait)(void *ctx, struct buf *out);  /* for hosts: what follows "waiting for " */
    void (*list_spares)(void *ctx, struct strv *names); /* may be NULL */
    void (*ask_relay)(void *ctx);                       /* NULL, or as in struct deadline_ops */
};

struct job {
    struct job_context context;
    const struct options *options;
    const struct job_ops *ops;
    struct input *input; /* NULL if it reads no stdin */

    enum job_stage stage;
    uint64_t entered_us[JOB_PAUSE + 1]; /* in this attempt; 0 for a stage that was skipped */
    struct attempt attempt;
    struct report report;
    struct history history;
    struct error verdict; /* of the last attempt that is over */
    uint32_t attempts, quick_failures, signals_sent;
    uint32_t next_restart;  /* the number of the attempt that follows the pause */
    uint32_t blamed_host;   /* for the last attempt's failure, or NO_HOST */
    struct awaited awaited; /* to answer the end of the whole job */
    struct surveys surveys;
    struct deadlines deadlines;
    struct timer pause;

    struct shipping shipping;
    bool adding_hosts; /* the files are on their way to the hosts that a spawn has added */

    const char *name; /* NULL, or what its owner calls it where many jobs share one stderr */
    bool announced_ranks;
    unsigned end_held; /* while a diagnosis is being made */
    bool is_final;     /* the hosts have been told to end the whole job */
    bool awaits_tree;  /* its owner is ending the tree, and will call job_hosts_gone */

    bool stopped; /* by the user or the clock, so there is no restart */
    enum cause stop_cause;
    struct error why_stopped;
};

/* Everything is borrowed. NUMBER is from 1 to MAX_JOBS, and no other job on the tree has it. */
struct job *job_new(struct loop *loop, struct plan *plan, struct output *output,
                    struct input *input, uint32_t number, const struct job_ops *ops, void *ctx);
void job_free(struct job *job); /* once it is over */

void job_enter(struct job *job, enum job_stage stage); /* JOB_JOIN or JOB_LAUNCH */
/* Tells HOSTS of the job. INFO has an entry for each of the plan's hosts, and is borrowed. */
void job_announce(struct job *job, struct span hosts, const struct host_info *info);
void job_start(struct job *job); /* on those hosts */
/* Adds hosts to a job that runs, for a spawn. HOSTS are all that it has now. */
void job_add_hosts(struct job *job, struct span hosts, const struct host_info *info);
/* Between attempts, after job_hosts_gone. NUMBER is as for job_new. */
void job_renumber(struct job *job, uint32_t number);
/* Before the first start: an earlier launcher began this many attempts. */
void job_count_restarts(struct job *job, uint32_t attempts);
void job_advance(struct job *job); /* call before each wait */

bool job_is_due_to_end(const struct job *job); /* the next job_advance ends the attempt */
/* Takes a message about the job, one of its worlds, or its hosts. False if it is malformed. */
bool job_take(struct job *job, const struct message *m);
/* The tree is over, and with it all that the job had there. */
void job_hosts_gone(struct job *job);

void job_fail(struct job *job, enum cause cause, const struct error *why); /* this attempt */
void job_stop(struct job *job, enum cause cause, const struct error *why); /* with no restart */
void job_finish(struct job *job); /* ends a job that was never started, as a success */
void job_kill(struct job *job);   /* after job_stop: with no grace */
void job_signal(struct job *job, int number);

/* Once it is over. A failure to deliver its output may still change this. */
struct error job_verdict(const struct job *job);

/* "waiting for 2 of 40 hosts: n7, n9", in the stages before JOB_RUN. */
void job_describe_wait(struct job *job, struct buf *out);

/* Only for job.c and job_hosts.c. Tells the hosts to end the whole job, and awaits them. */
void job_end_on_hosts(struct job *job, bool at_once);
