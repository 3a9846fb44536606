#include "daemon/world_tmpdir.h"

#include <unistd.h>

#include "base/worker.h"

struct tmpdir_request {
    struct host_world *world; /* only the loop may use it; NULL once the world has ended */
    struct loop *loop;
    struct tmpdirs *dirs;
    void (*done)(struct host_world *w);
    char *preferred, *made;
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

void world_tmpdir_abandon(struct host_world *w)
{
    if (w->tmpdir_request)
        w->tmpdir_request->world = NULL;
    w->tmpdir_request = NULL;
}
