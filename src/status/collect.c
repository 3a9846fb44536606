#include "status/collect.h"

#include "placement/host_set.h"
#include "pmi/ops.h"

enum { PATIENCE_MS = 1500, STACKS_PATIENCE_MS = 30000 };

static int by_rank(const void *a, const void *b)
{
    const struct rank_status *x = a, *y = b;

    if (x->world != y->world)
        return x->world < y->world ? -1 : 1;
    return x->rank < y->rank ? -1 : x->rank > y->rank;
}

static void finish(void *ctx)
{
    struct survey *s = ctx;

    timer_stop(&s->deadline);
    list_remove(&s->all->open, &s->link);
    if (s->count)
        qsort(s->ranks, s->count, sizeof *s->ranks, by_rank);
    s->all->summarize(s->all->ctx, &s->job);
    s->done(s->ctx, s);
    for (size_t i = 0; i < s->count; i++)
        free((char *)s->ranks[i].stack.ptr);
    buf_fini(&s->job.activity);
    strv_fini(&s->job.spares);
    free(s->ranks);
    free(s->answered);
    free(s);
}

static void start(struct surveys *all, bool stacks, uint32_t profile_ms, survey_done *done,
                  void *ctx)
{
    struct survey *s = NEW(struct survey);
    struct buf hosts = {0};

    *s = (struct survey){.all = all, all->table, ++all->made, stacks, .done = done, .ctx = ctx};
    s->nhosts = all->table->hosts->count;
    s->answered = xcalloc(s->nhosts, sizeof *s->answered);
    for (uint32_t host = 0; host < s->nhosts; host++) {
        s->answered[host] = !rank_table_busy(s->table, host);
        s->silent += !s->answered[host];
        host_set_add(&hosts, host, !s->answered[host]);
    }
    list_append(&all->open, &s->link);
    timer_start(&s->deadline, all->loop,
                !s->silent ? 0
                : stacks   ? STACKS_PATIENCE_MS
                           : PATIENCE_MS + (uint64_t)profile_ms,
                finish, s);
    if (s->silent)
        message_send(all->to, &(struct message){MSG_QUERY, all->job, .hosts = buf_span(&hosts),
                                                .query = {s->serial, stacks}});
    buf_fini(&hosts);
}

void survey_start(struct surveys *all, bool stacks, survey_done *done, void *ctx)
{
    start(all, stacks, 0, done, ctx);
}

void survey_start_profile(struct surveys *all, uint32_t profile_ms, survey_done *done, void *ctx)
{
    start(all, false, profile_ms, done, ctx);
}

static bool take_answer(struct survey *s, uint32_t host, struct reader r)
{
    if (host >= s->nhosts || s->answered[host])
        return true;
    while (reader_more(&r)) {
        struct rank_status status = rank_status_decode(&r);
        const struct world_record *w = rank_table_world(s->table, status.world);

        if (r.failed || status.phase >= PHASE_COUNT)
            return false;
        if (!w)
            continue;
        status.world = w->plan->index;
        status.host = host;
        status.stack.ptr = span_dup(status.stack);
        *PUSH(s->ranks, s->count) = status;
    }
    s->answered[host] = true;
    if (--s->silent == 0)
        timer_start(&s->deadline, s->all->loop, 0, finish, s);
    return true;
}

bool surveys_take_answer(struct surveys *all, const struct message *m)
{
    LIST_FOR_EACH (s, &all->open, struct survey, link)
        if (s->serial == m->status.serial)
            return take_answer(s, m->host, reader_of(m->status.ranks));
    return true;
}

void surveys_finish(struct surveys *all)
{
    LIST_FOR_EACH (s, &all->open, struct survey, link)
        finish(s);
}
