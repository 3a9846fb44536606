#include "daemon/rank_spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/rank_prepare.h"

enum { BATCH_RANKS = 8 };

/* A child inherits the memory policy of the thread that starts it. */
static void rank_spawn(struct starting_rank *r, bool must_wait)
{
    struct thread_memory before;
    bool wanted = r->affinity && r->affinity->memory.policy,
         applied = wanted && memory_apply(&r->affinity->memory, &before);

    r->memory_error = wanted && !applied ? errno : 0;
    process_start(&r->slot, &r->how, must_wait);
    if (applied)
        memory_restore(&before);
}

/* A rank's ends of its pipes are closed before the next rank's are made, since each child has to
 * close all that the daemon has open. */
static bool fill_batch(struct starter *s, struct batch *b, struct error *err)
{
    struct host_world *w = s->world;
    bool must_wait = w->host->config.daemon_wrapper.count; /* valgrind can follow only vfork */

    for (b->first = s->next; b->count < b->capacity && s->next < w->count; b->count++, s->next++) {
        struct rank *r = &w->ranks[s->next];
        struct starting_rank *starting = &b->ranks[b->count];

        if (r->app != s->app)
            break;
        if (!rank_prepare(s, r, starting, err))
            return false;
        rank_spawn(starting, must_wait);
        rank_prepare_close(s, starting->how.fds);
    }
    return true;
}

static void await_batch(struct starter *s, struct batch *b)
{
    s->spawning++;
    b->expectation = children_expect(s->loop);
}

/* A batch that fails part of the way is still awaited, for the ranks that it has started. */
static bool spawn_from_loop(struct starter *s, struct batch *b, callback *done, struct error *err)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0) {
        rank_prepare_explain(s, errno, err);
        return false;
    }
    await_batch(s, b);
    watch_take(&b->execs, s->loop, ends[0], POLLIN, done, b);

    bool filled = fill_batch(s, b, err);
    close(ends[1]);
    return filled;
}

static void spawn_and_wait(void *ctx)
{
    struct batch *b = ctx;

    rank_spawn(b->ranks, true);
    rank_prepare_close(b->starter, b->ranks->how.fds);
}

/* This is for a task of one rank. When the loop starts such tasks itself, Linux often queues the
 * launcher behind one of them while another CPU is idle, and a sweep takes a fifth longer. */
static bool spawn_from_worker(struct starter *s, struct batch *b, callback *done, struct error *err)
{
    if (!rank_prepare(s, s->world->ranks, b->ranks, err))
        return false;
    b->count = s->next = 1;
    await_batch(s, b);
    brief_call(&s->world->host->starts, s->loop, spawn_and_wait, done, b);
    return true;
}

bool batch_spawn(struct batch *b, struct starter *s, callback *done, struct error *err)
{
    const struct host_world *w = s->world;
    /* The loop could reap a held rank's ptrace stop from under a worker, and take it for an exit.
     */
    bool by_worker = w->job->config.is_task && w->count == 1 && !w->job->config.hold;

    if (!b->ranks) {
        *b = (struct batch){.starter = s, .capacity = MIN(w->count, BATCH_RANKS)};
        b->ranks = xcalloc(b->capacity, sizeof *b->ranks);
    }
    return (by_worker ? spawn_from_worker : spawn_from_loop)(s, b, done, err);
}

void batch_release(struct batch *b)
{
    watch_close(&b->execs);
    b->count = 0;
    b->starter->spawning--;
}

void batch_fini(struct batch *b)
{
    for (size_t i = 0; i < b->capacity; i++) {
        free(b->ranks[i].affinity);
        buf_fini(&b->ranks[i].env);
        buf_fini(&b->ranks[i].argv);
        spawn_slot_fini(&b->ranks[i].slot);
    }
    free(b->ranks);
}
