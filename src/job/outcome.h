/* Decides why a job ended: by its first cause, and not by the deaths that follow from it. It makes
 * no system call. Times are in milliseconds. */
#pragma once

#include "base/error.h"
#include "job/rank_table.h"

enum cause {
    CAUSE_NONE,
    CAUSE_EXIT,
    CAUSE_SIGNAL,
    CAUSE_ABORT,
    CAUSE_DESERTION,
    CAUSE_HOST_LOST,
    CAUSE_HOST_UNREACHED,
    CAUSE_START, /* usage, a missing program, a limit, a bad request */
    CAUSE_OUTPUT,
    CAUSE_TIMEOUT,
    CAUSE_INTERRUPT,
    CAUSE_IDLE,
    CAUSE_GROWTH, /* no failure: an elastic job has more hosts */
};

/* How often a rank fails in some way because its peer has died. Only an MPI rank is known to have
 * peers. */
enum effect {
    EFFECT_NEVER,
    EFFECT_SELDOM, /* an error exit, or SIGSEGV inside its library */
    EFFECT_OFTEN,  /* an abort, SIGABRT or SIGPIPE */
};

/* What the loss of hosts means for the processes there. */
enum loss {
    LOSS_DEAD,    /* they are being killed */
    LOSS_CUT_OFF, /* they may run on for a while, until their hosts find that they are lost */
};

/* All zeros, but for RANKS and KEEP_GOING, is a job with nothing wrong. */
struct outcome {
    const struct rank_table *ranks;
    bool keep_going;
    bool warned; /* the ranks have been told that the job's time is nearly up */

    enum cause cause;
    struct error error;
    struct culprit {          /* for the causes that have one; otherwise RANK is NO_RANK */
        uint32_t world, rank; /* WORLD is its index */
        uint32_t host;
    } culprit;
    uint64_t at;
    bool must_end;
    enum effect effect;
    bool aborted; /* some rank has, so an error exit may be only the end of that */
    bool lost_host;
    bool cut_off; /* some hosts have yet to learn that the job is over */
    uint64_t ended, also_failed;
    uint64_t unaccounted;      /* ranks that may still be running */
    uint32_t unaccounted_host; /* of the first */
    struct error solo_warning; /* for a job that ran as N jobs of one rank; or empty */
};

/* The rank table has the exit already. */
void outcome_exit(struct outcome *o, const struct world_record *w, const struct rank_exit *e,
                  uint64_t now);
void outcome_abort(struct outcome *o, const struct world_record *w, uint32_t rank, uint32_t code,
                   struct span text, uint64_t now);
void outcome_deserted(struct outcome *o, const struct world_record *w, uint32_t rank, uint64_t now);
void outcome_world_ended(struct outcome *o, const struct world_record *w);
void outcome_unaccounted(struct outcome *o, uint32_t host); /* one rank */
void outcome_fail(struct outcome *o, enum cause cause, const struct error *why, uint64_t now);
void outcome_lose(struct outcome *o, enum loss loss, const struct error *why, uint64_t now);

/* The final word, with what became of the other ranks. Its status is 0 for a success. */
struct error outcome_verdict(const struct outcome *o);
const char *cause_name(enum cause cause);
