/* The launcher's record of all that went wrong in one attempt. Recording decides only whether the
 * attempt must end; blame/blame.h decides who is at fault. This module makes no system call, and
 * its times are milliseconds on the launcher's clock. */
#pragma once

#include "base/error.h"
#include "blame/cause.h"
#include "blame/death.h"
#include "placement/rank_table.h"

enum { OBSERVATIONS_KEPT = 64 }; /* past this, the least telling ones are dropped */

/* One failure of a rank, of a host, or of the job as a whole. */
struct observation {
    enum cause cause;
    struct error error;   /* the failure in words, and muster's exit status for it */
    uint32_t world, rank; /* WORLD is its index. RANK is NO_RANK unless a rank failed */
    uint32_t host;        /* or NO_HOST */
    uint64_t heard_ms;
    /* The failure was under way before muster signalled anything, and so close to the first one
     * that was heard of that it may have caused it. */
    bool is_contender;
    bool is_survived; /* under --survive, the job went on without this rank or host */

    /* The rest is filled in when the rank has exited. */
    uint32_t wait_status;
    uint8_t exit_flags; /* enum exit_flag */
    uint64_t peak_bytes;
    int64_t began_ms; /* when its error message began, or else when it exited */
    struct death_details death;
    char *details; /* the bytes that DEATH points into; NULL if its host sent none */
};

/* How often a failure of some kind is merely the effect of a peer's death. */
enum effect {
    EFFECT_NEVER,
    EFFECT_SELDOM,
    EFFECT_SOMETIMES,
    EFFECT_OFTEN,
};

struct evidence {
    const struct rank_table *ranks;
    bool keep_going; /* a rank's failure alone does not end the attempt */
    bool warned;     /* the ranks have been told that the job's time is nearly up */

    struct observation **observations; /* in the order in which they were heard */
    size_t count;
    bool failed;       /* some observation was not survived */
    uint64_t first_ms; /* when the first of those was heard */
    bool must_end;
    bool none_survived; /* under --survive, no rank succeeded, so the deaths count after all */

    struct buf roll_call_open; /* a byte for each host: whether it has yet to answer */

    bool lost_host;
    bool cut_off;                       /* some lost hosts have yet to learn that the job is over */
    uint64_t ranks_failed, ranks_ended; /* by themselves; and by muster's signal */
    uint64_t unaccounted;               /* ranks that may still be running on a lost host */
    uint32_t unaccounted_host;          /* of the first of them */
    uint64_t outstayed;                 /* ranks that got SIGKILL at the end of the grace */
    struct rank_death first_outstayed;
    struct error *solo_warning; /* for a job that ran as N jobs of one rank; or NULL */
    struct buf shown; /* the end of what the ranks have printed to muster's stdout and stderr */
};

void evidence_init(struct evidence *e, const struct rank_table *ranks, bool keep_going);
void evidence_fini(struct evidence *e);

/* The rank table has the exit already. SURVIVED is for a death that --survive goes on from. */
void evidence_note_exit(struct evidence *e, const struct world_record *w,
                        const struct rank_exit *exit, bool survived, uint64_t now);
void evidence_note_abort(struct evidence *e, struct world_record *w, const struct rank_abort *abort,
                         uint64_t now);
/* Other ranks wait for one that has exited. */
void evidence_note_desertion(struct evidence *e, const struct world_record *w, uint32_t rank,
                             uint64_t now);
void evidence_note_loss(struct evidence *e, uint32_t host, enum loss loss, const struct error *why,
                        bool survived, uint64_t now);
/* The losses so far have turned out to be effects of the failure of HOST. */
void evidence_trace_losses_to(struct evidence *e, uint32_t host, const struct error *why);
void evidence_note_unaccounted(struct evidence *e, uint32_t host); /* one rank there */
/* Any failure that is no rank's and no lost host's. */
void evidence_note_failure(struct evidence *e, enum cause cause, const struct error *why,
                           uint64_t now);
void evidence_note_world_ended(struct evidence *e, const struct world_record *w);

/* Whether the failures so far may all be effects of one that has yet to be heard of. If so, the
 * hosts should be asked, before any rank is signalled. */
bool evidence_wants_roll_call(const struct evidence *e, uint64_t now);
/* What HOST reports is a contender from the roll call until its answer. */
void evidence_note_roll_call(struct evidence *e, uint32_t host, bool answered);

const struct observation *evidence_find(const struct evidence *e, uint32_t world, uint32_t rank);
enum effect observation_effect(const struct observation *o);
int observation_signal(const struct observation *o); /* that killed the rank, or 0 */
