#include "ship/results.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/remove.h"
#include "base/worker.h"
#include "ship/items.h"
#include "ship/pattern.h"
#include "ship/received.h"

enum {
    BATCH_BYTES = 512 * 1024,
    PATIENCE_MS = 60000, /* for a file system that makes no progress at all */
};

struct results {
    struct loop *loop;
    struct sender to;
    uint32_t job;
    bool busy, freed, settled;
    uint64_t batches; /* that the launcher has asked for */
    struct timer watchdog;
    uint64_t progress;

    /* While BUSY, only the worker thread may use the fields below. */
    char *directory;
    struct strv patterns;
    struct items items;
    struct packer packer;
    struct buf steps; /* for the launcher */
    bool is_last;     /* nothing more follows STEPS */
};

void results_free(struct results *r)
{
    if (!r)
        return;
    timer_stop(&r->watchdog);
    r->freed = true;
    if (r->busy)
        return;
    free(r->directory);
    strv_fini(&r->patterns);
    packer_fini(&r->packer);
    items_fini(&r->items);
    buf_fini(&r->steps);
    free(r);
}

static void add_ready(enum ship_results state, const char *problem, struct buf *steps)
{
    ship_step_encode(
        &(struct ship_step){.kind = SHIP_READY, .number = state, .bytes = span_of(problem)}, steps);
}

static void send_steps(const struct results *r, struct buf *steps)
{
    if (steps->len && !r->settled)
        message_send(r->to, &(struct message){
                                .type = MSG_SHIPPED, .world = r->job, .payload = buf_span(steps)});
    buf_clear(steps);
}

static void give_up(struct results *r, const char *problem)
{
    struct buf steps = {0};

    add_ready(RESULTS_KEPT, problem, &steps);
    send_steps(r, &steps);
    buf_fini(&steps);
    r->settled = true;
}

void results_keep(struct results *r)
{
    give_up(r, "it had to end at once");
}

static void check_progress(void *ctx)
{
    struct results *r = ctx;

    if (r->progress == remove_progress()) {
        give_up(r, "its file system does not answer");
        return;
    }
    r->progress = remove_progress();
    timer_start(&r->watchdog, r->loop, PATIENCE_MS, check_progress, r);
}

static void worked(void *ctx)
{
    struct results *r = ctx;

    r->busy = false;
    timer_stop(&r->watchdog);
    if (r->freed) {
        results_free(r);
        return;
    }
    send_steps(r, &r->steps);
    r->settled |= r->is_last;
}

static void work(struct results *r, callback *what)
{
    r->busy = true;
    r->progress = remove_progress();
    timer_start(&r->watchdog, r->loop, PATIENCE_MS, check_progress, r);
    worker_run(r->loop, what, worked, r);
}

/* The files below a mount point are not the job's to remove. For a mount point, even a bind mount,
 * the kernel answers EBUSY before it looks inside. */
static bool may_hold_results(const struct found_file *directory)
{
    if (directory->origin == FILE_SHIPPED)
        return strcmp(directory->path, SHIP_OWN) != 0;
    return unlinkat(directory->directory, directory->name, AT_REMOVEDIR) < 0 && errno != EBUSY;
}

/* A link is sent only if it leads downwards, as `latest -> step-900` does. */
static enum descent add_if_wanted(void *ctx, const struct found_file *file)
{
    struct results *r = ctx;
    const struct stat *status = &file->status;
    char target[PATH_MAX] = "";

    if (S_ISDIR(status->st_mode))
        return may_hold_results(file) ? DESCEND_TO_ALL : DESCEND_NOT;
    if (file->origin != FILE_RESULT || !patterns_cover(&r->patterns, span_of(file->path)))
        return DESCEND_NOT;
    if (!S_ISREG(status->st_mode) &&
        (readlinkat(file->directory, file->name, target, sizeof target - 1) < 0 ||
         !ship_path_is_plain(span_of(target))))
        return DESCEND_NOT;

    char *source = xformat("%s/" SHIP_SUBDIRECTORY "/%s", r->directory, file->path);
    items_add(&r->items, &(struct item){.entry = {.kind = *target ? SHIP_LINK : SHIP_FILE,
                                                  .bytes = span_of(file->path),
                                                  .target = span_of(target),
                                                  .mode = status->st_mode & 0777,
                                                  .seconds = (uint32_t)status->st_mtim.tv_sec},
                                        .source = span_of(source)});
    free(source);
    return DESCEND_NOT;
}

static void list_files(void *ctx)
{
    struct results *r = ctx;

    received_walk(r->directory, false, add_if_wanted, r);
    r->is_last = r->items.count == 0;
    add_ready(r->is_last ? RESULTS_NONE : RESULTS_WAITING, "", &r->steps);
}

static void read_batch(void *ctx)
{
    struct results *r = ctx;
    struct error err;

    r->is_last = !packer_fill(&r->packer, &r->steps, BATCH_BYTES, &err);
    if (r->is_last) {
        buf_clear(&r->steps);
        add_ready(RESULTS_KEPT, err.cause, &r->steps);
    } else if (r->packer.finished) {
        ship_step_encode(&(struct ship_step){.kind = SHIP_END}, &r->steps);
    }
}

/* Also removes the directories that this leaves empty. */
static void remove_files(void *ctx)
{
    struct results *r = ctx;

    r->items.next = 0;
    for (struct item item; items_next(&r->items, &item); remove_note_progress()) {
        char *path = span_dup(item.source), *name = path + item.source.len - item.entry.bytes.len;

        for (char *slash = unlink(path) == 0 ? strrchr(name, '/') : NULL; slash;) {
            *slash = '\0';
            slash = rmdir(path) == 0 ? strrchr(name, '/') : NULL;
        }
        free(path);
    }
    r->is_last = true;
}

struct results *results_new(struct loop *loop, struct sender to, uint32_t job,
                            const char *directory, const struct strv *patterns)
{
    struct results *r = NEW(struct results);

    *r = (struct results){.loop = loop,
                          .to = to,
                          .job = job,
                          .directory = xstrdup(directory),
                          .packer.items = &r->items};
    strv_add_all(&r->patterns, patterns->v);
    work(r, list_files);
    return r;
}

/* The launcher repeats its last step when a host has re-attached. */
void results_take(struct results *r, struct span step)
{
    struct ship_step order = ship_step_decode(&(struct reader){.rest = step});

    if (order.kind == SHIP_SAVED && !order.number)
        r->settled = true;
    if (r->busy || r->settled)
        return;
    if (order.kind == SHIP_SAVED && r->packer.finished) {
        work(r, remove_files);
    } else if (order.kind == SHIP_PULL && order.number > r->batches && !r->packer.finished) {
        r->batches = order.number;
        work(r, read_batch);
    }
}

bool results_are_settled(const struct results *r)
{
    return r->settled;
}
