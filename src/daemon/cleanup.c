#include "daemon/cleanup.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/remove.h"
#include "base/worker.h"
#include "link/key.h"
#include "ship/received.h"

struct cleanup {
    struct loop *loop;
    struct strv directories, notices;
    const char *host_name;
    struct timer watchdog;
    uint64_t progress;
    cleanup_done *done; /* NULL once it has been called */
    void *ctx;
};

struct host_files *host_files_new(void)
{
    struct host_files *files =
        mmap(NULL, sizeof *files, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (files == MAP_FAILED)
        return NULL;

    char *random = random_hex(TMPDIR_RANDOM_BYTES);
    snprintf(files->dirs.prefix, sizeof files->dirs.prefix, TMPDIR_PREFIX "%s", random);
    free(random);
    return files;
}

static void remove_directories(void *ctx)
{
    struct cleanup *c = ctx;
    struct error err;

    for (size_t i = 0; i < c->directories.count; i++) {
        const char *path = c->directories.v[i];
        bool keep = received_sort_out(path);

        if (keep)
            strv_add_take(&c->notices, xformat("kept what the ranks wrote on %s in %s/%s",
                                               c->host_name, path, SHIP_SUBDIRECTORY));
        if (!remove_directory(path, keep ? SHIP_SUBDIRECTORY : NULL, &err))
            strv_add_take(&c->notices, xformat("on %s, %s", c->host_name, err.cause));
    }
}

void host_files_remove(struct host_files *files)
{
    struct cleanup c = {.host_name = "this host"};

    segments_remove(&files->segments, ALL_SEGMENTS);
    tmpdirs_list(&files->dirs, &c.directories);
    remove_directories(&c);
    for (size_t i = 0; i < c.notices.count; i++)
        notice("%s", c.notices.v[i]);
    strv_fini(&c.directories);
    strv_fini(&c.notices);
}

/* A directory with shipped files stays, since it may hold results that an earlier daemon kept. */
static void remove_abandoned(const struct tmpdirs *own)
{
    struct strv paths = {0};
    struct error ignored; /* what stays is no concern of the present job */

    tmpdirs_list_abandoned(own, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        char *shipped = xformat("%s/" SHIP_SUBDIRECTORY, paths.v[i]);

        if (access(shipped, F_OK) < 0 && errno == ENOENT)
            remove_directory(paths.v[i], NULL, &ignored);
        free(shipped);
    }
    strv_fini(&paths);
}

void host_files_remove_abandoned(const struct host_files *own)
{
    static atomic_flag done = ATOMIC_FLAG_INIT;

    if (!atomic_flag_test_and_set(&done))
        remove_abandoned(&own->dirs);
}

static void removed(void *ctx)
{
    struct cleanup *c = ctx;

    timer_stop(&c->watchdog);
    if (c->done)
        c->done(c->ctx, &c->notices);
    strv_fini(&c->directories);
    strv_fini(&c->notices);
    free(c);
}

static void check_progress(void *ctx)
{
    struct cleanup *c = ctx;
    cleanup_done *done = c->done;
    struct strv notices = {0};

    if (c->progress != remove_progress()) {
        c->progress = remove_progress();
        timer_start(&c->watchdog, c->loop, CLEANUP_PATIENCE_MS, check_progress, c);
        return;
    }
    strv_add_take(&notices, xformat("on %s, cannot remove %s: its file system does not answer",
                                    c->host_name, c->directories.v[0]));
    c->done = NULL;
    done(c->ctx, &notices);
    strv_fini(&notices);
}

void cleanup_start_take(struct loop *loop, struct strv *directories, const char *host_name,
                        cleanup_done *done, void *ctx)
{
    struct cleanup *c = NEW(struct cleanup);

    *c = (struct cleanup){.loop = loop,
                          .directories = *directories,
                          .host_name = host_name,
                          .done = done,
                          .ctx = ctx};
    *directories = (struct strv){0};
    c->progress = remove_progress();
    timer_start(&c->watchdog, loop, CLEANUP_PATIENCE_MS, check_progress, c);
    worker_run(loop, remove_directories, removed, c);
}
