/* One attempt at a job: its first world, those that it spawns, and how they ended. A spawned world
 * is ended and freed as soon as its ranks have exited; the first lasts as long as the attempt. */
#pragma once

#include "launcher/output.h"
#include "launcher/report.h"
#include "plan/plan.h"
#include "pmi/names.h"

/* What a job's attempts share. */
struct job_context {
    struct loop *loop;
    struct plan *plan;
    struct output *output;
    struct sender tree;
    uint32_t id;
    const struct host_info *info; /* by host */
    struct buf hosts;             /* those that know of the job, and are not lost */
    uint32_t last_world;          /* the number that was given out last */
};

struct attempt {
    struct job_context *job;
    uint32_t restart;
    char *secret, *fabric;
    uint32_t worlds_made;
    struct rank_table ranks;
    struct outcome outcome;
    struct names published;
    struct table ending; /* by world: the hosts that have yet to say that it is clean */
    bool closed;         /* no more worlds are made */
    struct rank_reports reports;
};

void attempt_init(struct attempt *a, struct job_context *job, uint32_t restart);
void attempt_fini(struct attempt *a);

/* Places the first world and sends it. NULL if it has failed the attempt instead. */
const struct world *attempt_start(struct attempt *a);
void attempt_fail(struct attempt *a, enum cause cause, const struct error *why);
/* Takes a message about one of its worlds. False if it is malformed. */
bool attempt_take(struct attempt *a, const struct message *m);
void attempt_lose_hosts(struct attempt *a, struct span hosts, enum loss loss);

/* Ends every world, and leaves the job as it is. The attempt is over once it has no world. */
void attempt_end_worlds(struct attempt *a);
bool attempt_has_worlds(const struct attempt *a);
/* Frees the worlds without a word to the hosts, which have ended the whole job. */
void attempt_drop_worlds(struct attempt *a);
