#include "base/worker.h"

#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>

enum { STACK_BYTES = 1 << 20 }; /* musl's default would not hold a struct spawn_batch */

struct worker {
    struct worker *next_idle;
    struct loop *loop;
    sem_t start, stop;
    struct watch finished;
    struct timer soon; /* for a call that got no thread */
    callback *work, *done;
    void *ctx;
};

static struct worker *idle;

static void *run(void *ctx)
{
    struct worker *w = ctx;

    for (;;) {
        if (sem_wait(&w->start) < 0)
            continue;
        w->work(w->ctx);
        sem_post(&w->stop);
        eventfd_write(w->finished.fd, 1);
    }
    return NULL;
}

static void finished(void *ctx)
{
    struct worker *w = ctx;
    eventfd_t count;

    eventfd_read(w->finished.fd, &count);
    sem_wait(&w->stop); /* makes the thread's writes visible */
    w->next_idle = idle;
    idle = w;
    w->done(w->ctx);
}

static void finished_without_thread(void *ctx)
{
    struct worker *w = ctx;

    w->done(w->ctx);
    free(w);
}

static bool start_thread(struct worker *w)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    pthread_attr_t attributes;
    pthread_t thread;

    if (fd < 0)
        return false;
    watch_take(&w->finished, w->loop, fd, POLLIN, finished, w);
    sem_init(&w->start, 0, 0);
    sem_init(&w->stop, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, run, w) != 0)
        watch_close(&w->finished);
    return w->finished.loop;
}

void worker_run(struct loop *loop, callback *work, callback *done, void *ctx)
{
    if (idle && idle->loop != loop)
        idle = NULL; /* this is a forked child, and they were its parent's threads */

    struct worker *w = idle ? idle : NEW(struct worker);
    idle = w->next_idle;
    w->loop = loop;
    w->work = work;
    w->done = done;
    w->ctx = ctx;
    if (w->finished.loop || start_thread(w)) {
        sem_post(&w->start);
        return;
    }
    /* At a limit. The next fork or open will meet it too, and is better placed to report it. */
    work(ctx);
    timer_start(&w->soon, loop, 0, finished_without_thread, w);
}
