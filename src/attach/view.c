#include "attach/view.h"

#include <unistd.h>

#include "base/log.h"

enum { RETRY_MS = 250 };

/* The visit through which the user types to a rank. */
struct typing {
    struct visit visit;
    uint32_t rank;
    struct timer retry;
};

/* A rank may not have started yet, or may be between restarts, so a visit that has ended is begun
 * again. Returns false if the job has refused. */
static bool advance_typing(struct typing *t, struct visitor *v)
{
    if (t->rank == NO_RANK || t->visit.input_ended)
        return true;
    if (t->visit.refusal.status)
        return false;
    if (t->visit.over && !timer_running(&t->retry)) {
        visit_begin(&t->visit, v, VISIT_TYPE, t->rank);
        timer_start(&t->retry, v->loop, RETRY_MS, NULL, NULL);
    }
    visit_forward_stdin(&t->visit);
    return true;
}

/* Tells the launcher how much has been written, which lets it send more. */
static void acknowledge(struct visit *view)
{
    struct buf body = {0};

    if (!view->received || !output_is_idle(&view->visitor->output))
        return;
    buf_u32(&body, (uint32_t)view->received);
    visit_send(view, FRAME_TAKEN, buf_span(&body));
    buf_fini(&body);
    view->received = 0;
}

static void say(struct visitor *v, char *text_take)
{
    output_log(&v->output, LOG_NOTICE, NULL, text_take);
    free(text_take);
}

/* Returns false, with the reason in VIEW's refusal, if the visit has ended without the job's
 * status. */
static bool follow(struct visit *view, uint32_t typed_rank)
{
    struct visitor *v = view->visitor;
    struct typing typing = {.visit = {.over = true}, .rank = typed_rank};
    bool has_typed = false;

    while (!view->over && !visitor_must_leave(v)) {
        if (!advance_typing(&typing, v)) {
            view->refusal = typing.visit.refusal;
            break;
        }
        if (typing.visit.accepted && !has_typed)
            say(v, xformat("rank %u reads what you type", typed_rank));
        has_typed |= typing.visit.accepted;
        acknowledge(view);
        visitor_turn(v);
    }
    timer_stop(&typing.retry);
    visit_end(&typing.visit);
    if (view->status < 0)
        visit_end(view);
    if (view->status >= 0 || visitor_must_leave(v))
        return true;
    if (!view->refusal.status)
        fail(&view->refusal, "lost contact with job %u before it gave its status", v->job.pid);
    output_error(&v->output, &view->refusal);
    return false;
}

static int finish(struct visit *view, int status)
{
    status = visitor_finish(view->visitor, status);
    visit_end(view);
    return status;
}

int view_job(struct visitor *v, const char *shown_ranks, uint32_t typed_rank)
{
    struct visit view;

    if (isatty(STDERR_FILENO))
        say(v, xformat("attached to job %u; Ctrl-C leaves it running", v->job.pid));
    visit_begin(&view, v, VISIT_VIEW, 0);
    visit_send(&view, FRAME_SHOW, span_of(shown_ranks ? shown_ranks : ""));

    bool followed = follow(&view, typed_rank);
    if (v->signal && view.status < 0)
        say(v,
            xformat("job %u goes on; `muster --cancel --job %u` ends it", v->job.pid, v->job.pid));
    return finish(&view, followed ? view.status : view.refusal.status);
}

int cancel_job(struct visitor *v)
{
    struct visit view;

    visit_begin(&view, v, VISIT_CANCEL, 0);
    return finish(&view, follow(&view, NO_RANK) ? 0 : view.refusal.status);
}
