/* One attempt at a job: its first world, its helpers, the worlds that ranks spawn, and how they
 * ended. A spawned world is ended and freed as soon as its ranks have exited. The first world and
 * the helpers' world last as long as the attempt. */
#pragma once

#include "console/report.h"
#include "job/awaited.h"
#include "job/context.h"
#include "job/roll_call.h"
#include "job/survival.h"
#include "plan/naming.h"
#include "pmi/names.h"

struct attempt {
    struct job_context *job;
    uint32_t restart;
    struct naming naming;
    struct rank_table ranks;
    struct evidence evidence;
    struct roll_call roll_call;
    struct names published;
    struct table ending; /* by world: the hosts that have yet to clean up after it */
    uint32_t signal_serials[MAX_SIGNAL + 1]; /* by signal: the serial of its last sending */
    bool all_started; /* every rank of the first world has started, and a debugger has been told */
    bool closed;      /* no more worlds are made */
    struct rank_reports reports;
    struct list spawns; /* the spawn requests that have yet to be placed */
    struct survival survival;
    struct timer warning_lapse; /* until a forwarded signal stops counting as a warning */
    struct timer saving;        /* lets warned ranks finish saving after one of them has failed */
    struct buf recent;          /* messages to repeat after a re-attachment; see tree/recent.h */
};

void attempt_init(struct attempt *a, struct job_context *job, uint32_t restart);
void attempt_fini(struct attempt *a);

/* Places the first world and sends it to the hosts. If it cannot be placed, fails the attempt and
 * returns NULL. */
const struct world *attempt_start(struct attempt *a);
/* In place of attempt_start: the hosts already run WORLD, which NAMING has named. */
void attempt_adopt_take(struct attempt *a, const struct naming *naming, struct world *world);
void attempt_fail(struct attempt *a, enum cause cause, const struct error *why);
/* Takes a message about one of its worlds. False if it is malformed. */
bool attempt_take(struct attempt *a, const struct message *m);
/* The ranks have been sent the warning signal. */
void attempt_note_warning(struct attempt *a);
void attempt_advance(struct attempt *a); /* call before each wait, while it runs */
void attempt_lose_hosts(struct attempt *a, struct span hosts, enum loss loss);
/* Repeats all that a host must know, for hosts that are new or were out of touch. */
void attempt_resend(struct attempt *a);

/* Ends every world, but leaves the job known to its hosts. The attempt is over once it has no
 * world. */
void attempt_end_worlds(struct attempt *a);
/* Whether helpers must go on running, since ranks may need them to save their work. */
bool attempt_holds_helpers(const struct attempt *a);
void attempt_end_ranks(struct attempt *a); /* ends every world but the helpers' */
bool attempt_has_worlds(const struct attempt *a);
/* Whether HOST runs ranks of this attempt, or may still hold the output of ranks that have exited.
 */
bool attempt_uses_host(const struct attempt *a, uint32_t host);
/* Frees the worlds without telling the hosts, which have already ended the whole job. */
void attempt_drop_worlds(struct attempt *a);
