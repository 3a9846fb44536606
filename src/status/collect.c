#include "status/collect.h"

#include "pmi/pmi.h"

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
    list_remove(&s->run->surveys, &s->link);
    if (s->count)
        qsort(s->ranks, s->count, sizeof *s->ranks, by_rank);
    s->done(s->ctx, s);
    for (size_t i = 0; i < s->count; i++)
        free((char *)s->ranks[i].stack.ptr);
    free(s->ranks);
    free(s->answered);
    free(s);
}

void survey_start(struct run *run, bool stacks,
                  void (*done)(void *ctx, const struct survey *survey), void *ctx)
{
    struct survey *s = NEW(struct survey);
    bool asking = run->roster.live && run->stage < RUN_OVER;
    struct buf query = {0};

    *s = (struct survey){.run = run, .serial = ++run->surveys_made, .done = done, .ctx = ctx};
    s->stacks = stacks;
    s->answered = xcalloc(run->names.count, sizeof *s->answered);
    for (size_t host = 0; host < run->names.count; host++) {
        s->answered[host] = !asking || !run->roster.busy[host];
        s->silent += !s->answered[host];
    }
    list_append(&run->surveys, &s->link);
    timer_start(&s->deadline, run->job->loop,
                !asking  ? 0
                : stacks ? STACKS_PATIENCE_MS
                         : PATIENCE_MS,
                finish, s);
    if (!asking)
        return;
    buf_u32(&query, s->serial);
    buf_u8(&query, stacks);
    relay_send(&run->relay, MSG_QUERY, &query);
}

bool survey_take_answer(struct run *run, struct reader *r)
{
    uint32_t serial = reader_u32(r), host = reader_u32(r);
    struct survey *s = NULL;

    for (struct list_link *at = run->surveys.first; at; at = at->next)
        if (LIST_ITEM(at, struct survey, link)->serial == serial)
            s = LIST_ITEM(at, struct survey, link);
    reader_require(r, host < run->names.count);
    if (r->failed || !s || s->answered[host])
        return !r->failed;

    while (reader_more(r)) {
        struct rank_status status;

        rank_status_decode(&status, r);
        if (r->failed || status.phase >= PHASE_COUNT ||
            !roster_find(&run->roster, status.world, status.rank))
            return false;
        status.stack.ptr = span_dup(status.stack);
        *PUSH(s->ranks, s->count) = status;
    }
    s->answered[host] = true;
    if (--s->silent == 0)
        timer_start(&s->deadline, run->job->loop, 0, finish, s);
    return true;
}

void surveys_finish(struct run *run)
{
    for (struct list_link *at = run->surveys.first, *next; at; at = next) {
        next = at->next;
        finish(LIST_ITEM(at, struct survey, link));
    }
}
