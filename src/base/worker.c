#include "base/worker.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "base/file.h"

enum { STACK_BYTES = 1 << 20 }; /* musl's default of 128 KiB leaves little to spare */

/* A worker and the loop wake each other through pipes. Linux takes a write to a pipe as a hint that
 * the writer is about to sleep, and gives the writer's CPU to the reader. A thread woken by a futex
 * or an eventfd often queues behind a rank instead. */
struct worker {
    struct worker *next_idle;
    int start[2];      /* a pipe: the loop writes one byte to start the work */
    int finish;        /* a pipe: the worker writes its own address when the work is done */
    struct timer soon; /* runs DONE for a call that could not get a thread */
    callback *work, *done;
    void *ctx;
};

static struct {
    struct watch finished;
    int finish;
    /* A stack: the latest worker is reused first, as its CPU's cache is warm. */
    struct worker *idle;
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

void worker_get_ready(struct loop *loop)
{
    if (workers.finished.loop != loop)
        workers.idle = NULL; /* after a fork, the parent's threads do not exist here */
    if (workers.idle)
        return;

    struct worker *w = NEW(struct worker);
    if (start_thread(w, loop))
        workers.idle = w;
    else
        free(w);
}

void worker_run(struct loop *loop, callback *work, callback *done, void *ctx)
{
    worker_get_ready(loop);

    bool has_thread = workers.idle;
    struct worker *w = has_thread ? workers.idle : NEW(struct worker);

    workers.idle = w->next_idle;
    w->work = work;
    w->done = done;
    w->ctx = ctx;
    if (has_thread) {
        file_write_all(w->start[1], span_of("!"));
        return;
    }
    /* No thread could be started, because of a resource limit, so do the work on the loop. The next
     * fork or open will meet the same limit, and can report it better. */
    work(ctx);
    timer_start(&w->soon, loop, 0, finished_without_thread, w);
}
