#include "blame/evidence.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "blame/words.h"

/* A peer notices a death when the sockets close, which is before the kernel tells the daemon, so
 * news of the effect can outrun news of the cause. Failures this close together are contenders. */
enum { CONTENTION_MS = 1000 };

static const char wrapper_advice[] =
    "the program links an MPI library but never reached muster; a wrapper around it must keep the "
    "PMI_*, PMIX_* and OMPI_* variables, and descriptor 3 (in Python, pass_fds=[3]) unless "
    "-pmi-port is given";

void evidence_init(struct evidence *e, const struct rank_table *ranks, bool keep_going)
{
    *e = (struct evidence){.ranks = ranks, .keep_going = keep_going};
}

static void observation_free(struct observation *o)
{
    free(o->details);
    free(o);
}

void evidence_fini(struct evidence *e)
{
    for (size_t i = 0; i < e->count; i++)
        observation_free(e->observations[i]);
    free(e->observations);
    free(e->solo_warning);
    buf_fini(&e->roll_call_open);
    buf_fini(&e->shown);
}

int observation_signal(const struct observation *o)
{
    return o->cause == CAUSE_SIGNAL ? WTERMSIG((int)o->wait_status) : 0;
}

/* MPI libraries most often answer a peer's death with an abort, SIGABRT or SIGPIPE, sometimes
 * with SIGSEGV, and seldom with an error exit. A rank without MPI is known to have peers only if it
 * says so. */
enum effect observation_effect(const struct observation *o)
{
    int number = observation_signal(o);

    if (o->rank == NO_RANK)
        return EFFECT_NEVER;
    if (o->cause == CAUSE_ABORT)
        return o->death.chose_to_abort ? EFFECT_SELDOM : EFFECT_OFTEN;
    if (number == SIGTERM) /* a batch system sends it to the ranks and to muster alike */
        return EFFECT_SELDOM;
    if (number && number != SIGABRT && number != SIGPIPE && number != SIGSEGV)
        return EFFECT_NEVER;
    if (words_miss_a_peer(o->death.words))
        return EFFECT_OFTEN;
    if (!(o->exit_flags & EXIT_JOINED))
        return EFFECT_NEVER;
    return number == SIGSEGV ? EFFECT_SOMETIMES : number ? EFFECT_OFTEN : EFFECT_SELDOM;
}

static struct observation *find(const struct evidence *e, uint32_t world, uint32_t rank)
{
    for (size_t i = 0; i < e->count; i++)
        if (e->observations[i]->rank == rank && e->observations[i]->world == world)
            return e->observations[i];
    return NULL;
}

const struct observation *evidence_find(const struct evidence *e, uint32_t world, uint32_t rank)
{
    return find(e, world, rank);
}

/* The lower, the likelier that it is to blame. */
static unsigned dispensability(const struct observation *o)
{
    return o->is_contender ? observation_effect(o) + (o->is_survived ? EFFECT_OFTEN + 1U : 0U)
                           : 2 * (EFFECT_OFTEN + 1U);
}

/* The newest is spared, since the caller has yet to fill it in. */
static void drop_least_telling(struct evidence *e)
{
    struct observation **v = e->observations;
    size_t least = 1;

    for (size_t i = 1; i < e->count - 1; i++)
        if (dispensability(v[i]) >= dispensability(v[least]))
            least = i;
    observation_free(v[least]);
    for (e->count--; least < e->count; least++)
        v[least] = v[least + 1];
}

static bool owes_answer(const struct evidence *e, uint32_t host)
{
    return host < e->roll_call_open.len && e->roll_call_open.ptr[host];
}

/* A CAUSE of none is for a rank that muster ended, and that is kept only for its last words. */
static struct observation *observe(struct evidence *e, enum cause cause, uint32_t host,
                                   bool survived, uint64_t now)
{
    struct observation *o = NEW(struct observation);

    *o = (struct observation){.cause = cause, .rank = NO_RANK, .host = host, .heard_ms = now};
    o->is_survived = survived;
    o->began_ms = (int64_t)now;
    o->death.words = o->death.core = NO_BYTES;
    if (!e->observations)
        e->observations = xcalloc(OBSERVATIONS_KEPT + 1, sizeof(struct observation *));
    e->observations[e->count++] = o;
    if (cause && !survived && !e->failed) {
        e->failed = true;
        e->first_ms = now;
    }

    uint64_t since_ms = now - (survived ? e->observations[0]->heard_ms : e->first_ms);
    bool has_answered = host < e->roll_call_open.len && !owes_answer(e, host);

    /* A host's loss can take longer to be heard of than its last answer. */
    o->is_contender =
        cause && (owes_answer(e, host) ||
                  (since_ms <= CONTENTION_MS && (!has_answered || cause == CAUSE_HOST_LOST)));
    if (e->count > OBSERVATIONS_KEPT)
        drop_least_telling(e);
    return o;
}

static struct observation *observe_rank(struct evidence *e, enum cause cause,
                                        const struct world_record *w, uint32_t rank, bool survived,
                                        uint64_t now)
{
    uint32_t host = placement_host_of(&w->plan->placement, rank);
    struct observation *o = observe(e, cause, host, survived, now);

    o->world = w->plan->index;
    o->rank = rank;
    o->exit_flags = w->ranks[rank].flags;
    return o;
}

static void describe_failure(const char *name, const struct rank_exit *exit, struct error *why)
{
    int status = (int)exit->wait_status, number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    fail(why, "%s %s", name, describe_wait_status(status));
    why->status = (uint8_t)(number ? STATUS_SIGNAL + number : WEXITSTATUS(status));
    if (number == SIGKILL)
        hint(why, "muster did not send it; the out-of-memory killer may have, and `dmesg` there "
                  "would show that");
    else if (why->status == STATUS_SIGNAL + SIGPIPE && (exit->flags & EXIT_FINALIZED))
        hint(why, "if the rank ran a second MPI program, the first one's MPI_Finalize had closed "
                  "their link to muster; with -pmi-port each program gets its own");
    else if (!number && (exit->flags & EXIT_LINKS_MPI) && why->status != STATUS_NOT_FOUND)
        hint(why, "unless it gave up before MPI_Init, %s", wrapper_advice);
}

static struct observation *observe_desertion(struct evidence *e, const struct world_record *w,
                                             uint32_t rank, bool survived, uint64_t now)
{
    struct observation *o = observe_rank(e, CAUSE_DESERTION, w, rank, survived, now);
    const char *name = rank_table_name(e->ranks, w, rank);
    struct error *why = &o->error;

    if (o->exit_flags & EXIT_PROVOKED)
        fail(why, "the MPI program of %s ended without calling MPI_Finalize", name);
    else if (!(o->exit_flags & EXIT_JOINED))
        fail(why, "%s exited with status 0 without calling MPI_Init, though other ranks did", name);
    else if (!(o->exit_flags & EXIT_FINALIZED))
        fail(why, "%s exited with status 0 without calling MPI_Finalize", name);
    else
        fail(why, "%s exited with status 0 while other ranks wait for it in an MPI call", name);
    why->status = STATUS_DESERTED;
    if (o->exit_flags & EXIT_LINKS_MPI)
        hint(why, "unless it gave up before MPI_Init, %s", wrapper_advice);
    return o;
}

static void keep_details(struct observation *o, const struct rank_exit *exit, uint64_t now)
{
    struct span details = exit->details;

    o->wait_status = exit->wait_status;
    o->exit_flags = exit->flags;
    o->peak_bytes = exit->peak_bytes;
    if (!death_decode(&o->death, details))
        return;
    o->details = memcpy(xcalloc(details.len, 1), details.ptr, details.len);
    death_decode(&o->death, (struct span){o->details, details.len});
    o->began_ms = (int64_t)now - (o->death.reads_as_error ? o->death.age_ms : 0);
}

/* Returns the observation that is to hold the details of this exit, or NULL if none is. */
static struct observation *observe_exit(struct evidence *e, const struct world_record *w,
                                        const struct rank_exit *exit, bool survived, uint64_t now)
{
    bool was_leaving = exit->flags & EXIT_WAS_LEAVING;
    /* Only a lost or stopping host ends ranks unasked, and it says so first. */
    bool ended = (exit->flags & EXIT_PROVOKED) && e->failed;
    struct observation *o = NULL;

    if (w->ranks[exit->rank].flags & EXIT_ABORTED)
        return find(e, w->plan->index, exit->rank);
    if (ended && !was_leaving)
        return exit->details.len ? observe_rank(e, CAUSE_NONE, w, exit->rank, false, now) : NULL;
    if (exit->wait_status && !ended) {
        enum cause cause = WIFSIGNALED((int)exit->wait_status) ? CAUSE_SIGNAL : CAUSE_EXIT;

        o = observe_rank(e, cause, w, exit->rank, survived, now);
        describe_failure(rank_table_name(e->ranks, w, exit->rank), exit, &o->error);
    } else if ((exit->flags & (EXIT_JOINED | EXIT_FINALIZED)) == EXIT_JOINED) {
        o = observe_desertion(e, w, exit->rank, survived, now);
    } else if (w->a_joiner != NO_RANK && w->an_absentee != NO_RANK && !e->failed) {
        observe_desertion(e, w, w->an_absentee, survived, now);
    }
    if (o && was_leaving)
        o->is_contender = true;
    return o;
}

/* A rank that has written its checkpoint and exited must not cut the others' short. */
static bool others_may_be_saving(const struct evidence *e, const struct rank_exit *exit)
{
    return e->warned && !WIFSIGNALED((int)exit->wait_status);
}

void evidence_note_exit(struct evidence *e, const struct world_record *w,
                        const struct rank_exit *exit, bool survived, uint64_t now)
{
    struct observation *o = observe_exit(e, w, exit, survived, now);

    if (o)
        keep_details(o, exit, now);
    if ((exit->flags & EXIT_OUTSTAYED) && e->outstayed++ == 0)
        e->first_outstayed =
            (struct rank_death){.world = w->plan->index,
                                .rank = exit->rank,
                                .host = placement_host_of(&w->plan->placement, exit->rank)};
    if (survived)
        return;
    if (exit->flags & EXIT_PROVOKED)
        e->ranks_ended++;
    else if (exit->wait_status)
        e->ranks_failed++;
    e->must_end |= e->failed && !e->keep_going && !others_may_be_saving(e, exit);
}

void evidence_note_abort(struct evidence *e, struct world_record *w, const struct rank_abort *abort,
                         uint64_t now)
{
    struct span text = span_trim(abort->text);

    e->must_end = true;
    if (w->ranks[abort->rank].flags & EXIT_ABORTED || find(e, w->plan->index, abort->rank))
        return;
    w->ranks[abort->rank].flags |= EXIT_ABORTED;

    struct observation *o = observe_rank(e, CAUSE_ABORT, w, abort->rank, false, now);

    fail(&o->error, "%s called MPI_Abort with code %" PRId32 "%s%.*s",
         rank_table_name(e->ranks, w, abort->rank), (int32_t)abort->code, text.len ? ": " : "",
         SPAN_ARG(text));
    o->error.status = (uint8_t)abort->code ? (uint8_t)abort->code : 1;
}

/* Even --keep-going ends here: the others would wait for ever. */
void evidence_note_desertion(struct evidence *e, const struct world_record *w, uint32_t rank,
                             uint64_t now)
{
    if (!e->failed)
        observe_desertion(e, w, rank, false, now);
    e->must_end = true;
}

void evidence_note_loss(struct evidence *e, uint32_t host, enum loss loss, const struct error *why,
                        bool survived, uint64_t now)
{
    observe(e, CAUSE_HOST_LOST, host, survived, now)->error = *why;
    e->must_end |= !survived;
    e->lost_host = true;
    e->cut_off |= loss == LOSS_CUT_OFF;
}

void evidence_trace_losses_to(struct evidence *e, uint32_t host, const struct error *why)
{
    for (size_t i = 0; i < e->count; i++) {
        if (e->observations[i]->cause == CAUSE_HOST_LOST) {
            e->observations[i]->host = host;
            e->observations[i]->error = *why;
        }
    }
}

void evidence_note_unaccounted(struct evidence *e, uint32_t host)
{
    if (e->unaccounted++ == 0)
        e->unaccounted_host = host;
}

void evidence_note_failure(struct evidence *e, enum cause cause, const struct error *why,
                           uint64_t now)
{
    observe(e, cause, NO_HOST, false, now)->error = *why;
    e->must_end = true;
}

void evidence_note_world_ended(struct evidence *e, const struct world_record *w)
{
    for (uint32_t rank = 0; w->an_absentee != NO_RANK && !e->solo_warning && rank < w->plan->size;
         rank++) {
        if (!(w->ranks[rank].flags & EXIT_LINKS_MPI))
            continue;
        e->solo_warning = NEW(struct error);
        fail(e->solo_warning,
             "warning: %s never joined the job, so if it called MPI_Init it ran alone, "
             "as a job of one rank",
             rank_table_name(e->ranks, w, rank));
        hint(e->solo_warning, "%s", wrapper_advice);
    }
}

bool evidence_wants_roll_call(const struct evidence *e, uint64_t now)
{
    for (size_t i = 0; i < e->count; i++) {
        const struct observation *o = e->observations[i];

        if (o->is_contender && !o->is_survived && observation_effect(o) == EFFECT_NEVER)
            return false;
    }
    return e->failed && (e->ranks->live || e->ranks->live_helpers) &&
           now - e->first_ms <= CONTENTION_MS;
}

void evidence_note_roll_call(struct evidence *e, uint32_t host, bool answered)
{
    while (e->roll_call_open.len <= host)
        buf_u8(&e->roll_call_open, 0);
    e->roll_call_open.ptr[host] = (char)!answered;
}
