#include "status/collect.h"

#include <string.h>

#include "placement/host_set.h"
#include "pmi/ops.h"
#include "status/stack.h"
#include "tree/stack_merge.h"

enum {
    PATIENCE_MS = 1500
}; /* for a host's first word, and again for its answer after its time limit */

static int by_rank(const void *a, const void *b)
{
    const struct rank_status *x = a, *y = b;

    if (x->world != y->world)
        return x->world < y->world ? -1 : 1;
    return x->rank < y->rank ? -1 : x->rank > y->rank;
}

static void seen_stack_free(void *ctx)
{
    struct seen_stack *stack = ctx;

    buf_fini(&stack->text);
    buf_fini(&stack->place);
    buf_fini(&stack->whereabouts);
    buf_fini(&stack->description);
    free(stack);
}

static void finish(void *ctx)
{
    struct survey *s = ctx;

    timer_stop(&s->deadline);
    list_remove(&s->all->open, &s->link);
    if (s->count)
        qsort(s->ranks, s->count, sizeof *s->ranks, by_rank);
    for (size_t i = 0; i < s->count; i++)
        s->ranks[i].stack = table_get(&s->stacks, BYTES_OF(s->ranks[i].stack_id));
    for (; s->count && s->ranks[s->count - 1].world == HELPERS_WORLD; s->count--)
        s->helpers++;
    s->all->summarize(s->all->ctx, &s->job);
    s->done(s->ctx, s);
    table_fini(&s->stacks, seen_stack_free);
    strv_fini(&s->answers);
    buf_fini(&s->job.activity);
    strv_fini(&s->job.spares);
    free(s->ranks);
    free(s->replies);
    free(s);
}

static void give_up_on_silent_hosts(void *ctx)
{
    struct survey *s = ctx;

    s->awaits_only_promises = true;
    timer_start(&s->deadline, s->all->loop, s->promised ? query_time_limit_ms(&s->query) : 0,
                finish, s);
}

static void start(struct surveys *all, struct msg_query query, survey_done *done, void *ctx)
{
    struct survey *s = NEW(struct survey);
    struct buf hosts = {0};

    query.serial = ++all->made;
    *s = (struct survey){.all = all, .table = all->table, .query = query, .done = done, .ctx = ctx};
    s->nhosts = all->table->hosts->count;
    s->replies = xcalloc(s->nhosts, sizeof *s->replies);
    for (uint32_t host = 0; host < s->nhosts; host++) {
        bool is_asked = rank_table_busy(s->table, host);

        s->replies[host] = is_asked ? HOST_SILENT : HOST_ANSWERED;
        s->silent += is_asked;
        host_set_add(&hosts, host, is_asked);
    }
    list_append(&all->open, &s->link);
    timer_start(&s->deadline, all->loop, s->silent ? PATIENCE_MS : 0, give_up_on_silent_hosts, s);
    if (s->silent)
        message_send(all->to, &(struct message){.type = MSG_QUERY,
                                                .world = all->job,
                                                .hosts = buf_span(&hosts),
                                                .query = query});
    buf_fini(&hosts);
}

void survey_start(struct surveys *all, bool stacks, survey_done *done, void *ctx)
{
    start(all, (struct msg_query){.stacks = stacks}, done, ctx);
}

void survey_start_profile(struct surveys *all, uint32_t profile_ms, survey_done *done, void *ctx)
{
    start(all, (struct msg_query){.profile_ms = profile_ms}, done, ctx);
}

static bool take_stacks(struct survey *s, struct reader r)
{
    while (reader_more(&r)) {
        struct stack_text sent = stack_text_decode(&r);

        if (r.failed || table_get(&s->stacks, BYTES_OF(sent.id)))
            continue;

        struct seen_stack *stack = NEW(struct seen_stack);
        buf_add(&stack->text, sent.text);
        table_put(&s->stacks, BYTES_OF(sent.id), stack);
        if (s->query.stacks) {
            stack_place(sent.text, &stack->place);
            stack_whereabouts(sent.text, &stack->whereabouts);
            stack_describe(sent.text, &stack->description);
        }
    }
    return !r.failed;
}

static bool take_ranks(struct survey *s, uint32_t host, struct span ranks)
{
    char *copy = memcpy(xcalloc(ranks.len + 1, 1), ranks.len ? ranks.ptr : "", ranks.len);

    strv_add_take(&s->answers, copy);
    for (struct reader r = reader_of((struct span){copy, ranks.len}); reader_more(&r);) {
        struct rank_status status = rank_status_decode(&r);
        const struct world_record *w = rank_table_world(s->table, status.world);

        if (r.failed || status.phase >= PHASE_COUNT)
            return false;
        if (!w)
            continue;
        status.world = w->plan->index;
        status.host = host;
        *PUSH(s->ranks, s->count) = status;
    }
    return true;
}

static bool take_answer(struct survey *s, uint32_t host, const struct msg_status *answer)
{
    if (host >= s->nhosts || s->replies[host] == HOST_ANSWERED)
        return true;
    s->promised -= s->replies[host] == HOST_PROMISED;
    s->replies[host] = answer->is_promise ? HOST_PROMISED : HOST_ANSWERED;
    s->promised += answer->is_promise;
    s->silent -= !answer->is_promise;
    if (!s->silent || (s->awaits_only_promises && !s->promised))
        timer_start(&s->deadline, s->all->loop, 0, finish, s);
    return take_stacks(s, reader_of(answer->stacks)) && take_ranks(s, host, answer->ranks);
}

bool surveys_take_answer(struct surveys *all, const struct message *m)
{
    LIST_FOR_EACH (s, &all->open, struct survey, link)
        if (s->query.serial == m->status.serial)
            return take_answer(s, m->host, &m->status);
    return true;
}

void surveys_finish(struct surveys *all)
{
    LIST_FOR_EACH (s, &all->open, struct survey, link)
        finish(s);
}
