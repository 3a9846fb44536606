#include "base/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"

enum { STACK_BYTES = 1 << 20 }; /* musl's default would not hold a struct spawn_batch */

/* A worker and the loop wake each other by pipes. Linux takes a write to one as a hint that the
 * writer is about to sleep, and gives the reader its CPU; after a futex or an eventfd, the reader
 * often queues behind a rank. */
struct worker {
    struct worker *next_idle;
    int start[2];      /* carries a byte */
    int finish;        /* carries the worker's address */
    struct timer soon; /* for a call that got no thread */
    callback *work, *done;
    void *ctx;
};

static struct {
    struct watch finished;
    int finish;
    struct worker *idle; /* the last to have worked comes first, since its CPU's cache is warm */
} workers;

static void *run(void *ctx)
{
    struct worker *w = ctx;

    for (;;) {
        if (read(w->start[0], &(char){0}, 1) != 1)
            continue;
        w->work(w->ctx);
        file_write_all(w->finish, BYTES_OF(ctx));
    }
    return NULL;
}

static void finished(void *ctx)
{
    void *address;

    if (read(workers.finished.fd, &address, sizeof address) != sizeof address)
        return;

    struct worker *w = address;
    w->next_idle = workers.idle;
    workers.idle = w;
    w->done(w->ctx);
}

static void finished_without_thread(void *ctx)
{
    struct worker *w = ctx;

    w->done(w->ctx);
    free(w);
}

static bool listen_to_workers(struct loop *loop)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    watch_take(&workers.finished, loop, ends[0], POLLIN, finished, NULL);
    workers.finish = ends[1];
    return true;
}

static bool start_thread(struct worker *w, struct loop *loop)
{
    pthread_attr_t attributes;
    pthread_t thread;

    if ((workers.finished.loop != loop && !listen_to_workers(loop)) ||
        pipe2(w->start, O_CLOEXEC) < 0)
        return false;
    w->finish = workers.finish;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, run, w) == 0)
        return true;
    close(w->start[0]);
    close(w->start[1]);
    return false;
}

void worker_run(struct loop *loop, callback *work, callback *done, void *ctx)
{
    if (workers.finished.loop != loop)
        workers.idle = NULL; /* this is a forked child, and they were its parent's threads */

    bool has_thread = workers.idle;
    struct worker *w = has_thread ? workers.idle : NEW(struct worker);

    workers.idle = w->next_idle;
    w->work = work;
    w->done = done;
    w->ctx = ctx;
    if (has_thread || start_thread(w, loop)) {
        file_write_all(w->start[1], span_of("!"));
        return;
    }
    /* At a limit. The next fork or open will meet it too, and is better placed to report it. */
    work(ctx);
    timer_start(&w->soon, loop, 0, finished_without_thread, w);
}
