#include "daemon/heartbeat.h"

#include <regex.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/env.h"
#include "base/file.h"
#include "base/worker.h"

/* A file whose change is a sign of progress. */
struct watched_file {
    char *path;
    uint64_t changed_ns; /* its ctime, which any write or touch moves; 0 if it is missing */
    uint32_t quiet_looks;
    bool has_changed; /* ever */
};

struct heartbeat {
    struct host_world *world; /* NULL once stopped, while a worker still has the user's file */
    struct timer timer;
    uint64_t bytes;             /* of output, at the last look */
    struct watched_file *files; /* $MUSTER_HEARTBEAT: one for each rank, or one for them all */
    size_t nfiles;
    struct watched_file users_file;
    regex_t pattern;
    struct buf lines;
    bool line_matched; /* since the last look */
    bool worker_is_looking, has_baseline;
    uint64_t worker_found_ns;
};

static enum progress_kind kind_of(const struct host_world *w)
{
    return w->job->config.progress.kind;
}

static uint64_t change_time_ns(const char *path)
{
    struct stat file = {0};

    stat(path, &file);
    return (uint64_t)file.st_ctim.tv_sec * 1000000000 + (uint64_t)file.st_ctim.tv_nsec;
}

static bool note_change(struct watched_file *f, uint64_t changed_ns)
{
    bool changed = changed_ns != f->changed_ns;

    f->changed_ns = changed_ns;
    f->has_changed |= changed;
    f->quiet_looks = changed ? 0 : f->quiet_looks + 1;
    return changed;
}

static void tell(const struct host_world *w, struct msg_progress progress)
{
    message_send(
        w->host->tree,
        &(struct message){.type = MSG_PROGRESS, .world = w->plan->id, .progress = progress});
}

/* A rank is judged from its first beat until its exit. Of the ranks that have been quiet for the
 * whole --idle-timeout, the launcher hears of the one that stopped first. */
static void look_at_each_rank(struct host_world *w)
{
    struct heartbeat *h = w->heartbeat;
    const struct watched_file *stalest = NULL;
    bool any_first_beat = false;

    for (size_t i = 0; i < h->nfiles; i++) {
        struct watched_file *f = &h->files[i];
        bool had_beaten = f->has_changed;

        any_first_beat |= note_change(f, change_time_ns(f->path)) && !had_beaten;
        if (w->ranks[i].child.pid && f->has_changed && f->quiet_looks >= IDLE_LOOKS &&
            (!stalest || f->changed_ns < stalest->changed_ns))
            stalest = f;
    }
    if (any_first_beat)
        tell(w, (struct msg_progress){.news = PROGRESS_MADE});
    if (stalest && w->job->config.idle_ms)
        tell(w,
             (struct msg_progress){.news = PROGRESS_STALLED,
                                   .rank = w->ranks[stalest - h->files].rank,
                                   .quiet_ms = clock_wall_ms() - MIN(stalest->changed_ns / 1000000,
                                                                     clock_wall_ms())});
}

static void heartbeat_free(struct heartbeat *h)
{
    for (size_t i = 0; i < h->nfiles; i++)
        free(h->files[i].path);
    free(h->files);
    free(h->users_file.path);
    buf_fini(&h->lines);
    free(h);
}

static void stat_users_file(void *ctx)
{
    struct heartbeat *h = ctx;

    h->worker_found_ns = change_time_ns(h->users_file.path);
}

static void judge_users_file(void *ctx)
{
    struct heartbeat *h = ctx;

    h->worker_is_looking = false;
    if (!h->world) {
        heartbeat_free(h);
        return;
    }
    if (note_change(&h->users_file, h->worker_found_ns) && h->has_baseline)
        tell(h->world, (struct msg_progress){.news = PROGRESS_MADE});
    h->has_baseline = true;
}

/* The user's file may be on a file system that hangs. The heartbeat files are in /dev/shm. */
static void look_at_users_file(struct host_world *w)
{
    if (!w->heartbeat->worker_is_looking)
        worker_run(w->host->loop, stat_users_file, judge_users_file, w->heartbeat);
    w->heartbeat->worker_is_looking = true;
}

static void look(void *ctx);

static void look_later(struct host_world *w)
{
    const struct job_config *config = &w->job->config;
    uint32_t limit_ms = config->idle_ms ? config->idle_ms : config->startup_ms;

    timer_start(&w->heartbeat->timer, w->host->loop, MAX(limit_ms / IDLE_LOOKS, 1), look, w);
}

static void look(void *ctx)
{
    struct host_world *w = ctx;
    struct heartbeat *h = w->heartbeat;
    bool progressed = h->line_matched;

    look_later(w);
    if (w->stopped)
        return;
    if (w->streams.paused.count)
        tell(w, (struct msg_progress){.news = PROGRESS_HELD_UP});
    switch (kind_of(w)) {
    case PROGRESS_ANY:
        progressed = (h->nfiles && note_change(h->files, change_time_ns(h->files->path))) ||
                     w->streams.bytes != h->bytes;
        break;
    case PROGRESS_HEARTBEAT:
        look_at_each_rank(w);
        break;
    case PROGRESS_FILE:
        look_at_users_file(w);
        break;
    case PROGRESS_LINE:
        break;
    }
    if (progressed)
        tell(w, (struct msg_progress){.news = PROGRESS_MADE});
    h->bytes = w->streams.bytes;
    h->line_matched = false;
}

/* A progress bar ends its lines with a carriage return. */
static void match_lines(void *ctx, struct span lines)
{
    struct heartbeat *h = ctx;

    if (h->line_matched)
        return;
    buf_clear(&h->lines);
    buf_add(&h->lines, lines);
    for (char *c = h->lines.ptr; c < h->lines.ptr + h->lines.len; c++)
        if (*c == '\r' || *c == '\0')
            *c = '\n';
    h->line_matched = regexec(&h->pattern, buf_string(&h->lines), 0, NULL, 0) == 0;
}

static void make_heartbeat_files(struct host_world *w)
{
    struct heartbeat *h = w->heartbeat;
    size_t count = kind_of(w) == PROGRESS_HEARTBEAT ? w->count : 1;

    if (!w->shared_memory) {
        job_notice(w->job, "a host has no /dev/shm, so its ranks have no $MUSTER_HEARTBEAT");
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct watched_file *f = PUSH(h->files, h->nfiles);

        f->path = xformat("%s/heartbeat-%u", w->shared_memory, w->ranks[i].rank);
        mknod(f->path, S_IFREG | 0600, 0);
        f->changed_ns = change_time_ns(f->path);
    }
}

static void watch_users_file(struct host_world *w)
{
    const struct job_config *config = &w->job->config;
    const char *named = w->plan->apps.v[w->ranks[0].app].directory;
    char *directory = file_resolve(config->directory, named ? named : ".");

    w->heartbeat->users_file.path = file_resolve(directory, config->progress.text);
    free(directory);
    look_at_users_file(w);
}

void heartbeat_start(struct host_world *w)
{
    const struct job_config *config = &w->job->config;

    if (!config->idle_ms && !config->startup_ms)
        return;
    w->heartbeat = NEW(struct heartbeat);
    w->heartbeat->world = w;
    make_heartbeat_files(w); /* a program that touches one must work whatever counts as progress */
    if (kind_of(w) == PROGRESS_FILE)
        watch_users_file(w);
    if (kind_of(w) == PROGRESS_LINE &&
        regcomp(&w->heartbeat->pattern, config->progress.text, PROGRESS_REGEX_FLAGS) == 0) {
        w->streams.observe_lines = match_lines;
        w->streams.observer = w->heartbeat;
        w->streams.lone = false; /* so that lines come whole */
    }
    look_later(w);
}

void heartbeat_stop(struct host_world *w)
{
    struct heartbeat *h = w->heartbeat;

    if (!h)
        return;
    w->heartbeat = NULL;
    timer_stop(&h->timer);
    if (w->streams.observe_lines)
        regfree(&h->pattern);
    w->streams.observe_lines = NULL;
    for (size_t i = 0; i < h->nfiles; i++)
        unlink(h->files[i].path);
    h->world = NULL;
    if (!h->worker_is_looking)
        heartbeat_free(h);
}

void heartbeat_name_file(const struct rank *r, struct strv *env)
{
    const struct host_world *w = r->world;
    const struct heartbeat *h = w->heartbeat;

    if (h && h->nfiles)
        env_set(env, "MUSTER_HEARTBEAT", h->files[h->nfiles > 1 ? r - w->ranks : 0].path);
}
