#include "blame/blame.h"

#include <signal.h>

#include "blame/words.h"

enum { SAME_MOMENT_MS = 20 }; /* what news from two hosts may differ by on its way */

const char *cause_name(enum cause cause)
{
    static const char *const names[] = {
        "none",  "exit",   "signal",  "abort",     "desertion", "host-lost", "host-unreached",
        "start", "output", "timeout", "interrupt", "idle",      "growth"};

    return names[cause];
}

static bool counts(const struct evidence *e, const struct observation *o)
{
    return o->cause && (e->failed ? !o->is_survived : e->none_survived);
}

static bool is_stop(enum cause cause)
{
    return cause == CAUSE_INTERRUPT || cause == CAUSE_TIMEOUT || cause == CAUSE_OUTPUT;
}

/* Whether O, which was heard later, is a likelier first cause than BEST. */
static bool outranks(const struct observation *o, const struct observation *best)
{
    if (best->cause == CAUSE_GROWTH)
        return is_stop(o->cause);
    /* Slurm's SIGTERM can end ranks while the launcher is still asking Slurm why it was sent. */
    if (o->cause == CAUSE_INTERRUPT && o->error.status == STATUS_SIGNAL + SIGTERM &&
        (observation_signal(best) == SIGTERM || (best->exit_flags & EXIT_PROVOKED)))
        return true;
    if (!o->is_contender)
        return false;
    /* Whoever ends a batch job signals muster, its daemons and the ranks, in no fixed order. */
    if (o->cause == CAUSE_INTERRUPT)
        return best->cause == CAUSE_HOST_LOST || observation_signal(best) == SIGTERM;
    /* Only the death of a rank or a host can have made another rank fail. */
    return o->host != NO_HOST && observation_effect(o) < observation_effect(best);
}

/* A library can crash when a peer dies, and a program can exit or abort when a peer crashes. So if
 * one of two such failures is a SIGSEGV, either may have caused the other. */
static bool is_rival(const struct observation *o, const struct observation *culprit)
{
    bool either_crashed =
        observation_signal(o) == SIGSEGV || observation_signal(culprit) == SIGSEGV;

    if (o == culprit || !o->is_contender || !either_crashed ||
        observation_effect(culprit) == EFFECT_NEVER)
        return false;
    return observation_effect(o) < EFFECT_OFTEN ||
           (o->cause == CAUSE_ABORT && o->heard_ms < culprit->heard_ms);
}

/* A library that crashes at a peer's death prints nothing, and its host may report it first. */
static bool is_twin(const struct observation *o, const struct observation *culprit)
{
    return is_rival(o, culprit) && observation_signal(o) == SIGSEGV &&
           observation_signal(culprit) == SIGSEGV;
}

static bool has_lower_rank(const struct observation *a, const struct observation *b)
{
    return a->world != b->world ? a->world < b->world : a->rank < b->rank;
}

static void add_twin(struct blame *b, const struct observation *o)
{
    size_t at = b->ntwins++;

    for (; at && has_lower_rank(o, b->twins[at - 1]); at--)
        b->twins[at] = b->twins[at - 1];
    b->twins[at] = o;
}

static void find_twins_and_rival(struct blame *b)
{
    const struct evidence *e = b->evidence;

    for (size_t i = 0; i < e->count; i++) {
        const struct observation *o = e->observations[i];

        if (!counts(e, o))
            continue;
        if (is_twin(o, b->culprit))
            add_twin(b, o);
        else if (!b->rival && is_rival(o, b->culprit))
            b->rival = o;
    }
}

/* A program that raises an exception can close its connections and then take seconds to exit, so
 * that it is still running when its peers have failed. Only its last words give it away. */
static bool is_candidate(const struct observation *o, const struct blame *b)
{
    const struct observation *culprit = b->culprit;
    struct span words = o->death.words;

    if (o == culprit || !o->death.reads_as_error || words_miss_a_peer(words) ||
        words_say_the_same(words, culprit->death.words))
        return false;
    for (size_t i = 0; i < b->ncandidates; i++)
        if (words_say_the_same(words, b->candidates[i]->death.words))
            return false;
    return words_miss_a_peer(culprit->death.words) ||
           o->began_ms <= culprit->began_ms + SAME_MOMENT_MS;
}

static void find_candidates(struct blame *b)
{
    const struct evidence *e = b->evidence;
    int number = observation_signal(b->culprit);

    if (!b->culprit->details || (number && number != SIGABRT && number != SIGPIPE))
        return;
    while (b->ncandidates < CANDIDATES_MAX) {
        const struct observation *earliest = NULL;

        for (size_t i = 0; i < e->count; i++) {
            const struct observation *o = e->observations[i];

            if (is_candidate(o, b) && (!earliest || o->began_ms < earliest->began_ms))
                earliest = o;
        }
        if (!earliest)
            return;
        b->candidates[b->ncandidates++] = earliest;
    }
}

struct blame blame_assign(const struct evidence *e)
{
    struct blame b = {.evidence = e};

    for (size_t i = 0; i < e->count; i++) {
        const struct observation *o = e->observations[i];

        if (counts(e, o) && (!b.culprit || outranks(o, b.culprit)))
            b.culprit = o;
    }
    if (!b.culprit)
        return b;
    b.cause = b.culprit->cause;
    find_twins_and_rival(&b);
    find_candidates(&b);
    return b;
}
