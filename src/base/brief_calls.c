#include "base/brief_calls.h"

#include "base/worker.h"

enum { USUAL_THREADS = 6, STUCK_MS = 500 };

struct call {
    struct list_link link;
    struct brief_calls *all;
    callback *work, *done;
    void *ctx;
};

static void start_waiting(struct brief_calls *all);

static void run(void *ctx)
{
    const struct call *c = ctx;

    c->work(c->ctx);
}

static void finished(void *ctx)
{
    struct call c = *(struct call *)ctx;

    free(ctx);
    if (--c.all->running == 0)
        c.all->extra = 0;
    start_waiting(c.all);
    c.done(c.ctx);
}

static void allow_more(void *ctx)
{
    struct brief_calls *all = ctx;

    all->extra += all->running;
    start_waiting(all);
}

static void start_waiting(struct brief_calls *all)
{
    for (; all->waiting.count && all->running < USUAL_THREADS + all->extra; all->running++) {
        struct call *c = LIST_ITEM(all->waiting.first, struct call, link);

        list_remove(&all->waiting, &c->link);
        timer_stop(&all->stuck);
        worker_run(all->loop, run, finished, c);
    }
    if (all->waiting.count && !timer_running(&all->stuck))
        timer_start(&all->stuck, all->loop, STUCK_MS, allow_more, all);
}

void brief_call(struct brief_calls *all, struct loop *loop, callback *work, callback *done,
                void *ctx)
{
    struct call *c = NEW(struct call);

    *c = (struct call){.all = all, .work = work, .done = done, .ctx = ctx};
    all->loop = loop;
    list_append(&all->waiting, &c->link);
    start_waiting(all);
}
