/* Finds the hosts that are up but broken, from how jobs end there and elsewhere.
 *
 * A host becomes a suspect when so many jobs in a row have failed there that chance cannot explain
 * it, given how often jobs fail on other hosts. A suspect gets no work for a while, and then gets
 * work again for as long as that succeeds. Once a later job has succeeded elsewhere, one of the
 * suspect's failed tasks runs again on another host, as a probe. If the probe succeeds, the host is
 * sick: it is set aside, and all the tasks that it failed run again. A success on the host, or a
 * few failed probes, clear it. This module makes no system call. */
#pragma once

#include "base/loop.h"
#include "pool/lease.h"
#include "status/sick_hosts.h"

/* A line of a sweep that is not running just now. It is one block of memory. */
struct parked_task {
    struct list_link link;
    uint32_t line, number;
    uint32_t failed_on; /* a host, or NO_HOST */
    bool is_probe;
    uint8_t status;    /* of its failure */
    uint64_t order;    /* how many failures the sweep had had before this one */
    const char *cause; /* follows TEXT */
    char text[];
};

/* The owner sets the fields down to CAN_PROBE, and zeroes the rest. */
struct pool_health {
    struct loop *loop;
    struct leases *leases;
    bool can_probe; /* the jobs are tasks, which the pool can run again */

    /* Tasks that were given to health_hold come back on one of these lists. The owner takes them.
     */
    struct list to_run, failed;
    uint64_t held; /* how many have yet to come back */

    struct host_health **hosts; /* each is NULL until a job has ended there */
    size_t count;
    struct list suspects;        /* those that are not known to be sick */
    uint64_t successes, excused; /* EXCUSED counts the failures that were no host's fault */
    uint64_t latest_success;     /* the highest serial of a lease that has succeeded */
};

/* How an attempt of a job has failed. */
struct failure {
    uint32_t host; /* by the job's own numbers; NO_HOST if no host could be at fault */
    bool ran_nothing;
    uint32_t lasted_ms;
    const char *cause;
};

void health_note_success(struct pool_health *h, const struct lease *l);
/* Returns the pool's number for the host that is charged with the failure, which the job shuns from
 * then on. That is NO_HOST if the job could not have run on another. */
uint32_t health_note_failure(struct pool_health *h, struct lease *l, const struct failure *f);
/* Keeps a task whose last failure was charged to a host, until that host is cleared or found sick.
 */
void health_hold_take(struct pool_health *h, struct parked_task *t);
/* The task that ran again elsewhere, as a probe of HOST, has ended. */
void health_note_probe(struct pool_health *h, uint32_t host, bool succeeded);
/* Call before each wait. */
void health_advance(struct pool_health *h);
/* Nothing runs, and nothing new is to come. Probes the hosts that a longer sweep would have come to
 * suspect. If there is none, or IS_FINAL is set, gives up the tasks that are held. */
void health_conclude(struct pool_health *h, bool is_final);
void health_forget(struct pool_health *h, uint32_t host); /* a new daemon has come up there */
/* HOST has failed a check, which WHY describes, and WORDS are the check's last lines. */
void health_condemn(struct pool_health *h, uint32_t host, const char *why, struct span words);
void health_list_sick(const struct pool_health *h, struct sick_hosts *out);
