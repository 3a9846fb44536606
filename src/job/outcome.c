#include "job/outcome.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/text.h"

/* A peer notices a death when the sockets close, which is before the kernel tells the daemon, so
 * news of the effect can outrun news of the cause. For this long, a likelier cause takes over. */
enum { OVERTAKING_MS = 1000 };

static const char wrapper_advice[] =
    "the program links an MPI library but never reached muster; a wrapper around it must keep the "
    "PMI_*, PMIX_* and OMPI_* variables, and descriptor 3 (in Python, pass_fds=[3]) unless "
    "-pmi-port is given";

const char *cause_name(enum cause cause)
{
    static const char *const names[] = {
        "none",  "exit",   "signal",  "abort",     "desertion", "host-lost", "host-unreached",
        "start", "output", "timeout", "interrupt", "idle",      "growth"};

    return names[cause];
}

static void mention_rival(struct outcome *o, const struct error *rival)
{
    if (!o->error.hint[0])
        hint(&o->error, "this may have come first: %s", rival->cause);
}

/* Either of two such failures may cause the other, if at least one is a SIGSEGV. */
static bool order_is_in_doubt(const struct outcome *o, enum cause cause, enum effect effect)
{
    return effect == EFFECT_SELDOM && o->effect == EFFECT_SELDOM &&
           (cause == CAUSE_SIGNAL || (o->cause == CAUSE_SIGNAL && !o->aborted));
}

/* False if an earlier cause stands. */
static bool propose(struct outcome *o, enum cause cause, enum effect effect,
                    const struct error *why, uint64_t now)
{
    bool close_behind = o->cause && now - o->at <= OVERTAKING_MS;
    bool overtakes =
        close_behind && effect < o->effect && (cause == CAUSE_SIGNAL || cause == CAUSE_HOST_LOST);

    if (close_behind && order_is_in_doubt(o, cause, effect))
        mention_rival(o, why);
    if (o->cause && !overtakes)
        return false;

    struct error overtaken = o->error;
    o->cause = cause;
    o->error = *why;
    o->at = now;
    o->effect = effect;
    o->culprit = (struct culprit){.rank = NO_RANK};
    if (overtakes && effect != EFFECT_NEVER)
        mention_rival(o, &overtaken);
    return true;
}

static void blame(struct outcome *o, enum cause cause, enum effect effect,
                  const struct world_record *w, uint32_t rank, const struct error *why,
                  uint64_t now)
{
    if (propose(o, cause, effect, why, now))
        o->culprit =
            (struct culprit){w->plan->index, rank, placement_host_of(&w->plan->placement, rank)};
}

/* NUMBER is that of the signal, or 0 for an error exit. */
static enum effect effect_of(const struct rank_exit *e, int number)
{
    if (!(e->flags & EXIT_JOINED))
        return EFFECT_NEVER;
    if (number == SIGABRT || number == SIGPIPE)
        return EFFECT_OFTEN;
    return !number || number == SIGSEGV ? EFFECT_SELDOM : EFFECT_NEVER;
}

static void blame_for_failure(struct outcome *o, const struct world_record *w,
                              const struct rank_exit *e, uint64_t now)
{
    int status = (int)e->wait_status, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    struct error why;

    fail(&why, "%s %s", rank_table_name(o->ranks, w, e->rank), describe_wait_status(status));
    why.status = (uint8_t)(number ? STATUS_SIGNAL + number : WEXITSTATUS(status));
    if (number == SIGKILL)
        hint(&why, "muster did not send it; the out-of-memory killer may have, and `dmesg` there "
                   "would show that");
    else if (why.status == STATUS_SIGNAL + SIGPIPE && (e->flags & EXIT_FINALIZED))
        hint(&why, "if the rank ran a second MPI program, the first one's MPI_Finalize had closed "
                   "their link to muster; with -pmi-port each program gets its own");
    else if (!number && (e->flags & EXIT_LINKS_MPI) && why.status != STATUS_NOT_FOUND)
        hint(&why, "unless it gave up before MPI_Init, %s", wrapper_advice);
    blame(o, number ? CAUSE_SIGNAL : CAUSE_EXIT, effect_of(e, number), w, e->rank, &why, now);
}

static void blame_for_desertion(struct outcome *o, const struct world_record *w, uint32_t rank,
                                uint64_t now)
{
    uint8_t flags = w->ranks[rank].flags;
    const char *name = rank_table_name(o->ranks, w, rank);
    struct error why;

    if (!(flags & EXIT_JOINED))
        fail(&why, "%s exited with status 0 without calling MPI_Init, though other ranks did",
             name);
    else if (!(flags & EXIT_FINALIZED))
        fail(&why, "%s exited with status 0 without calling MPI_Finalize", name);
    else
        fail(&why, "%s exited with status 0 while other ranks wait for it in a fence", name);
    why.status = STATUS_DESERTED;
    if (flags & EXIT_LINKS_MPI)
        hint(&why, "unless it gave up before MPI_Init, %s", wrapper_advice);
    blame(o, CAUSE_DESERTION, EFFECT_NEVER, w, rank, &why, now);
}

void outcome_exit(struct outcome *o, const struct world_record *w, const struct rank_exit *e,
                  uint64_t now)
{
    bool was_culprit = o->cause && o->culprit.world == w->plan->index && o->culprit.rank == e->rank;

    if (e->flags & EXIT_PROVOKED) {
        o->ended += !was_culprit;
        /* Only a lost or stopping host ends ranks unasked, and it says so first. */
        if (o->cause)
            return;
    }
    if (e->wait_status) {
        o->also_failed += o->cause && !was_culprit;
        blame_for_failure(o, w, e, now);
    } else if ((e->flags & EXIT_JOINED) && !(e->flags & EXIT_FINALIZED)) {
        blame_for_desertion(o, w, e->rank, now);
    } else if (w->a_joiner != NO_RANK && w->an_absentee != NO_RANK) {
        blame_for_desertion(o, w, w->an_absentee, now);
    }
    /* A rank that has written its checkpoint and exited must not cut the others' short. */
    bool others_may_be_saving = o->warned && o->cause != CAUSE_SIGNAL;

    o->must_end |= o->cause && !o->keep_going && !others_may_be_saving;
}

void outcome_abort(struct outcome *o, const struct world_record *w, uint32_t rank, uint32_t code,
                   struct span text, uint64_t now)
{
    struct error why;

    text = span_trim(text);
    fail(&why, "%s called MPI_Abort with code %" PRId32 "%s%.*s",
         rank_table_name(o->ranks, w, rank), (int32_t)code, text.len ? ": " : "", SPAN_ARG(text));
    why.status = (uint8_t)code ? (uint8_t)code : 1;
    blame(o, CAUSE_ABORT, EFFECT_OFTEN, w, rank, &why, now);
    o->aborted = true;
    o->must_end = true;
}

/* Even --keep-going ends here: the others would wait for ever. */
void outcome_deserted(struct outcome *o, const struct world_record *w, uint32_t rank, uint64_t now)
{
    blame_for_desertion(o, w, rank, now);
    o->must_end = true;
}

void outcome_fail(struct outcome *o, enum cause cause, const struct error *why, uint64_t now)
{
    propose(o, cause, EFFECT_NEVER, why, now);
    o->must_end = true;
}

void outcome_lose(struct outcome *o, enum loss loss, const struct error *why, uint64_t now)
{
    outcome_fail(o, CAUSE_HOST_LOST, why, now);
    o->lost_host = true;
    o->cut_off |= loss == LOSS_CUT_OFF;
}

struct error outcome_verdict(const struct outcome *o)
{
    struct error verdict = o->error;
    struct buf text = {0};

    if (!o->cause || !verdict.cause[0])
        return verdict;
    buf_puts(&text, verdict.cause);
    if (o->keep_going && o->also_failed)
        buf_printf(&text, "; %" PRIu64 " more failed after it", o->also_failed);
    if (o->ended && o->culprit.rank != NO_RANK && o->ended + 1 == o->ranks->total)
        buf_printf(&text,
                   o->ended > 1 ? "; ended the other %" PRIu64 " ranks" : "; ended the other rank",
                   o->ended);
    else if (o->ended)
        buf_printf(&text, "; ended %" PRIu64 " %srank%s", o->ended,
                   o->culprit.rank != NO_RANK ? "other " : "", plural(o->ended));
    if (o->unaccounted)
        buf_printf(&text, "; %" PRIu64 " rank%s %s unaccounted for, %son %s", o->unaccounted,
                   plural(o->unaccounted), o->unaccounted > 1 ? "are" : "is",
                   o->unaccounted > 1 ? "the first " : "",
                   o->ranks->hosts->v[o->unaccounted_host].name);
    snprintf(verdict.cause, sizeof verdict.cause, "%s", buf_string(&text));
    buf_fini(&text);
    return verdict;
}

void outcome_unaccounted(struct outcome *o, uint32_t host)
{
    if (o->unaccounted++ == 0)
        o->unaccounted_host = host;
}

void outcome_world_ended(struct outcome *o, const struct world_record *w)
{
    struct error *warning = &o->solo_warning;

    for (uint32_t rank = 0; w->an_absentee != NO_RANK && !warning->status && rank < w->plan->size;
         rank++) {
        if (!(w->ranks[rank].flags & EXIT_LINKS_MPI))
            continue;
        fail(warning,
             "warning: %s never joined the job, so if it called MPI_Init it ran alone, "
             "as a job of one rank",
             rank_table_name(o->ranks, w, rank));
        hint(warning, "%s", wrapper_advice);
    }
}
