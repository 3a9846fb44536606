#include "daemon/world_tmpdir.h"

#include <unistd.h>

#include "base/worker.h"

struct tmpdir_request {
    struct host_world *world; /* only the loop may use it; NULL once it has stopped waiting */
    struct loop *loop;
    struct tmpdirs *dirs;
    void (*done)(struct host_world *w);
    char *preferred, *made;
    struct timer patience; /* of a world that is ending */
};

static void make(void *ctx)
{
    struct tmpdir_request *request = ctx;
    struct error ignored; /* a library then chooses a place of its own */

    request->made = tmpdir_make(request->dirs, request->preferred, 0, &ignored);
}

static void remove_unwanted(void *path)
{
    rmdir(path);
}

static void made(void *ctx)
{
    struct tmpdir_request *request = ctx;
    struct host_world *w = request->world;

    timer_stop(&request->patience);
    if (w) {
        w->tmpdir_request = NULL;
        xreplace(&w->tmpdir, request->made);
        request->done(w);
    } else if (request->made) {
        worker_run(request->loop, remove_unwanted, free, xstrdup(request->made));
    }
    free(request->preferred);
    free(request->made);
    free(request);
}

void world_tmpdir_request(struct host_world *w, void (*done)(struct host_world *w))
{
    if (w->wants_tmpdir)
        return;
    w->wants_tmpdir = true;
    w->tmpdir_request = NEW(struct tmpdir_request);
    *w->tmpdir_request = (struct tmpdir_request){
        .world = w, .loop = w->host->loop, .dirs = &w->host->files->dirs, .done = done};
    xreplace(&w->tmpdir_request->preferred, w->job->config.tmpdir);
    worker_run(w->host->loop, make, made, w->tmpdir_request);
}

static void lose_patience(void *ctx)
{
    struct host_world *w = ctx;
    char *text = xformat("on %s, a temporary directory may stay: its file system does not answer",
                         w->host->name);

    job_notice(w->job, text);
    free(text);
    w->tmpdir_request->world = NULL;
    w->tmpdir_request = NULL;
}

bool world_tmpdir_await(struct host_world *w)
{
    struct tmpdir_request *request = w->tmpdir_request;

    if (request && !timer_running(&request->patience))
        timer_start(&request->patience, request->loop, CLEANUP_PATIENCE_MS, lose_patience, w);
    return request;
}
