#include "base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct worker {
    pthread_t thread;
    struct watch finished;
    struct timer soon;
    callback *work, *done;
    void *ctx;
};

static void *run(void *ctx)
{
    struct worker *w = ctx;

    w->work(w->ctx);
    eventfd_write(w->finished.fd, 1);
    return NULL;
}

static void finish(void *ctx)
{
    struct worker *w = ctx;

    if (w->finished.loop)
        pthread_join(w->thread, NULL);
    watch_close(&w->finished);
    w->done(w->ctx);
    free(w);
}

void worker_run(struct loop *loop, callback *work, callback *done, void *ctx)
{
    struct worker *w = NEW(struct worker);
    int fd = eventfd(0, EFD_CLOEXEC);

    *w = (struct worker){.work = work, .done = done, .ctx = ctx};
    if (fd >= 0) {
        watch_take(&w->finished, loop, fd, POLLIN, finish, w);
        if (pthread_create(&w->thread, NULL, run, w) == 0)
            return;
        watch_close(&w->finished);
    }
    /* At a limit. The next fork or open will meet it too, and is better placed to report it. */
    work(ctx);
    timer_start(&w->soon, loop, 0, finish, w);
}
