#include "ship/received.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tmpdir.h"
#include "ship/cache.h"

#define CACHE_MARK "cached" /* holds a struct cache_mark, and is locked while the job lives */
#define RESULTS "results"   /* holds the results while the rest moves to the cache */

struct cache_mark {
    uint64_t project, limit, bytes;
};

struct sorting {
    const char *job_directory;
    char *tree;
    uint64_t shipped_ns;          /* when the last file had been written */
    bool links_count_directories; /* so that a directory with two links holds no others */
    bool failed;
};

static int open_in(const char *directory, const char *name, int flags)
{
    char *path = xformat("%s/%s", directory, name);
    int fd = open(path, flags | O_NOFOLLOW | O_CLOEXEC, 0600);

    free(path);
    return fd;
}

int received_mark_cached(const char *job_directory, const struct ship_terms *terms)
{
    const struct cache_mark mark = {.project = terms->project, .limit = terms->cache_bytes};
    int fd = open_in(job_directory, CACHE_MARK, O_WRONLY | O_CREAT);

    flock(fd, LOCK_EX);
    file_write_all(fd, BYTES_OF(mark));
    return fd;
}

void received_note_size(int mark, uint64_t bytes)
{
    pwrite(mark, &bytes, sizeof bytes, offsetof(struct cache_mark, bytes));
}

void received_keep_results(const char *job_directory)
{
    char *from = xformat("%s/" SHIP_NEW_INVENTORY, job_directory);
    char *to = xformat("%s/" SHIP_INVENTORY, job_directory);

    (void)rename(from, to); /* fails harmlessly if an earlier world has renamed the inventory */
    free(from);
    free(to);
}

bool received_walk(const char *job_directory, bool prune, file_visitor *visit, void *ctx)
{
    char *inventory = xformat("%s/" SHIP_INVENTORY, job_directory);
    char *tree = xformat("%s/" SHIP_SUBDIRECTORY, job_directory);
    bool walked = inventory_walk(inventory, tree, prune, visit, ctx);

    free(inventory);
    free(tree);
    return walked;
}

/* Whether FILE is a result. If it is neither that nor a shipped file, removes it. */
static bool is_result(const struct sorting *s, const struct found_file *file)
{
    if (file->origin == FILE_BYTECODE)
        remove_within(s->tree, file->path);
    return file->origin == FILE_RESULT && (!S_ISDIR(file->status.st_mode) ||
                                           unlinkat(file->directory, file->name, AT_REMOVEDIR) < 0);
}

/* A directory that has become a mount point has another inode, so it is never entered. */
static enum descent remove_if_shipped(void *ctx, const struct found_file *file)
{
    if (!is_result(ctx, file) && file->origin == FILE_SHIPPED && !S_ISDIR(file->status.st_mode))
        unlinkat(file->directory, file->name, 0);
    return file->origin == FILE_SHIPPED ? DESCEND_TO_ALL : DESCEND_NOT;
}

/* Most files are those of an environment, in directories where no rank has made or removed any.
 * They hold no results, and the next job checks each of them before it uses it. */
static enum descent descent_into(struct sorting *s, const struct found_file *directory)
{
    const struct stat *status = &directory->status;

    if (span_is(span_of(directory->path), SHIP_OWN))
        s->links_count_directories = status->st_nlink > 2;
    if (!span_among(span_of(directory->path), SHIP_OWN "/*") ||
        nanoseconds_of(status->st_ctim) >= s->shipped_ns)
        return DESCEND_TO_ALL;
    return s->links_count_directories && status->st_nlink == 2 ? DESCEND_NOT
                                                               : DESCEND_TO_DIRECTORIES;
}

static enum descent move_if_result(void *ctx, const struct found_file *file)
{
    struct sorting *s = ctx;

    if (file->origin == FILE_SHIPPED && S_ISREG(file->status.st_mode) &&
        nanoseconds_of(file->status.st_ctim) > s->shipped_ns) {
        unlinkat(file->directory, file->name, 0); /* a rank may have changed it, and hidden that */
    } else if (is_result(s, file)) {
        char *to = xformat("%s/" RESULTS "/%s", s->job_directory, file->path), *above = xstrdup(to);

        s->failed |= !file_make_directories(dirname(above)) ||
                     renameat(file->directory, file->name, AT_FDCWD, to) < 0;
        free(to);
        free(above);
    }
    return file->origin == FILE_SHIPPED ? descent_into(s, file) : DESCEND_NOT;
}

static void move_to_cache(struct sorting *s, int top)
{
    int fd = openat(top, CACHE_MARK, O_RDONLY | O_CLOEXEC);
    struct cache_mark mark;
    struct stat inventory;

    if (fd < 0)
        return;
    if (fstatat(top, SHIP_INVENTORY, &inventory, 0) == 0)
        s->shipped_ns = nanoseconds_of(inventory.st_mtim);
    if (read(fd, &mark, sizeof mark) == sizeof mark &&
        received_walk(s->job_directory, false, move_if_result, s) && !s->failed &&
        utimensat(top, SHIP_INVENTORY, NULL, 0) == 0 &&
        fstatat(top, SHIP_INVENTORY, &inventory, 0) == 0) {
        char *cache = xstrdup(s->job_directory);

        cache_put(dirname(cache), s->tree,
                  &(struct cached_tree){.stored_ns = nanoseconds_of(inventory.st_ctim),
                                        .shipped_ns = s->shipped_ns,
                                        .project = mark.project,
                                        .bytes = mark.bytes,
                                        .entries = (uint64_t)inventory.st_size / sizeof(uint64_t)},
                  mark.limit, s->job_directory);
        free(cache);
    }
    close(fd);
}

static bool sort_out(const char *job_directory, bool may_cache)
{
    int top = open(job_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool has_results = faccessat(top, SHIP_INVENTORY, F_OK, 0) == 0;
    struct sorting s = {.job_directory = job_directory,
                        .tree = xformat("%s/" SHIP_SUBDIRECTORY, job_directory)};

    if (has_results) {
        if (may_cache)
            move_to_cache(&s, top);
        received_walk(job_directory, true, remove_if_shipped, &s);
        /* The second place is for when only some of the results could be moved. */
        if (renameat(top, RESULTS, top, SHIP_SUBDIRECTORY) < 0)
            renameat(top, RESULTS, top, SHIP_SUBDIRECTORY "/muster-" RESULTS);
        has_results = rmdir(s.tree) < 0 && errno != ENOENT;
    }
    if (top >= 0)
        close(top);
    free(s.tree);
    return has_results;
}

bool received_sort_out(const char *job_directory)
{
    return sort_out(job_directory, true);
}

/* If only its daemon was killed, a job's guard may be at work on the directory. So unless no rank
 * ever ran, this removes nothing that could hold a result. */
static void sweep_job(const char *directory)
{
    int mark = open_in(directory, CACHE_MARK, O_RDWR);
    struct stat status;

    if (mark < 0)
        return;
    if (fstat(mark, &status) == 0 && status.st_uid == geteuid() && status.st_size &&
        flock(mark, LOCK_EX | LOCK_NB) == 0) {
        int unused = open_in(directory, SHIP_NEW_INVENTORY, O_RDONLY);

        remove_within(directory, CACHE_MARK);
        if (unused >= 0) {
            close(unused);
            remove_within(directory, SHIP_SUBDIRECTORY);
            remove_within(directory, SHIP_NEW_INVENTORY);
        } else if (!sort_out(directory, false)) {
            remove_within(directory, SHIP_INVENTORY);
        }
    }
    close(mark);
    rmdir(directory);
}

void received_sweep(const char *cache)
{
    struct strv names = {0};

    file_list(cache, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = xformat("%s/%s", cache, names.v[i]);

        if (span_among(span_of(names.v[i]), TMPDIR_PREFIX "*"))
            sweep_job(path);
        free(path);
    }
    strv_fini(&names);
}
