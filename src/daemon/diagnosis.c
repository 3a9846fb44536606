#include "daemon/diagnosis.h"

#include "blame/words.h"
#include "daemon/last_words.h"
#include "pmi/pmi.h"
#include "status/hang.h"

/* A rank may take a while to reach MPI_Finalize, so it is looked at after 2 s, and then after 4, 8
 * and 16 s more. */
enum { FIRST_LOOK_MS = 2000, LAST_LOOK_MS = 16000 };
enum { EXIT_OUTPUT_MS = 5000 }; /* a rank that prints later than this has caught its exception */
enum { EXCEPTION_MAX = 200 };

static struct span find_exception(const struct rank *r)
{
    const struct last_words *words = last_words_of(&r->world->streams.last_words, r->rank);

    if (!words || !words->has_error ||
        MAX(words->stdout_ms, words->stderr_ms) > words->error_ms + EXIT_OUTPUT_MS ||
        !span_has_text(buf_span(&words->stderr_tail), TRACEBACK_START))
        return NO_BYTES;

    struct span line = words_gist(buf_span(&words->stderr_tail));
    return span_take(&line, EXCEPTION_MAX);
}

static void list_ranks(const struct host_world *w, bool only_raised, struct rank_status **ranks,
                       size_t *count)
{
    for (const struct rank *r = w->ranks; r < w->ranks + w->count; r++) {
        enum pmi_phase phase =
            r->child.pid ? pmi_rank_phase(w->host->pmi, w->plan->id, r->rank) : PHASE_ABSENT;
        struct span exception = phase == PHASE_ABSENT ? NO_BYTES : find_exception(r);

        if (r->child.pid && (exception.len || !only_raised))
            *PUSH(*ranks, *count) = (struct rank_status){.world = w->plan->id,
                                                         .rank = r->rank,
                                                         .pid = (uint32_t)r->child.pid,
                                                         .phase = (uint8_t)phase,
                                                         .state = '?',
                                                         .exception = exception};
    }
}

void diagnosis_answer(const struct host_job *job, const struct msg_query *query)
{
    struct local_host *host = job->host;
    struct rank_status *ranks = NULL;
    size_t count = 0;

    LIST_FOR_EACH (w, &host->worlds, struct host_world, link)
        if (w->job == job)
            list_ranks(w, false, &ranks, &count);
    sample_ranks_take(host->loop, host->tree, job->id, query, ranks, count);
}

/* Takes the answer to this host's own query. The world may have ended meanwhile. */
static void looked(void *ctx, const struct message *m)
{
    struct host_world *w = host_find_world(ctx, m->world);
    struct buf text = {0};

    for (struct reader r = reader_of(m->status.ranks);
         w && w->stage == STAGE_RUNNING && !w->exceptions.is_reported && reader_more(&r);) {
        struct rank_status rank = rank_status_decode(&r);

        if (!rank_has_raised(&rank))
            continue;
        buf_printf(&text,
                   "%s on %s waits " AFTER_EXCEPTION
                   "; `python -m mpi4py` would end the job at once",
                   rank_name(w->plan->index, rank.rank), w->host->name, SPAN_ARG(rank.exception));
        job_notice(w->job, buf_string(&text));
        w->exceptions.is_reported = true;
        diagnosis_stop(w);
    }
    buf_fini(&text);
}

static void look(void *ctx)
{
    struct host_world *w = ctx;
    struct exception_watch *watch = &w->exceptions;
    struct rank_status *ranks = NULL;
    size_t count = 0;

    if (w->stage == STAGE_RUNNING)
        list_ranks(w, true, &ranks, &count);
    if (!count)
        return;
    if (watch->wait_ms < LAST_LOOK_MS)
        timer_start(&watch->timer, w->host->loop, watch->wait_ms *= 2, look, w);
    sample_ranks_take(w->host->loop, (struct sender){.send = looked, .ctx = w->host}, w->plan->id,
                      &(struct msg_query){0}, ranks, count);
}

void diagnosis_advance(struct host_world *w)
{
    struct exception_watch *watch = &w->exceptions;
    bool is_due_soon = timer_running(&watch->timer) && watch->wait_ms == FIRST_LOOK_MS;

    if (w->streams.saw_traceback && w->stage == STAGE_RUNNING && !watch->is_reported &&
        !is_due_soon)
        timer_start(&watch->timer, w->host->loop, watch->wait_ms = FIRST_LOOK_MS, look, w);
    w->streams.saw_traceback = false;
}

void diagnosis_stop(struct host_world *w)
{
    timer_stop(&w->exceptions.timer);
}
