#include "ship/received.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remove.h"

/* The list holds the date and then the paths, each ended by a NUL. Renaming it to LIST_WITH_RESULTS
 * records that results are to be kept, and works even on a full disk. */
#define LIST "list"
#define LIST_WITH_RESULTS "list.keep"

bool received_open(struct received *r, const char *job_directory)
{
    int top = open(job_directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char date[24];

    *r = (struct received){.directory = -1, .list = -1, .date = time(NULL) - 2};
    snprintf(date, sizeof date, "%lld", (long long)r->date);

    bool made = top >= 0 && mkdirat(top, SHIP_SUBDIRECTORY, 0700) == 0 &&
                (r->directory = openat(top, SHIP_SUBDIRECTORY, O_DIRECTORY | O_CLOEXEC)) >= 0 &&
                (r->list = openat(top, LIST, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) >= 0 &&
                received_add(r, date);
    if (top >= 0)
        close(top);
    return made;
}

void received_close(struct received *r)
{
    if (r->directory >= 0)
        close(r->directory);
    if (r->list >= 0)
        close(r->list);
}

bool received_add(const struct received *r, const char *path)
{
    return file_write_all(r->list, (struct span){path, strlen(path) + 1});
}

bool received_close_file(const struct received *r, int fd)
{
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = r->date}});
    return close(fd) == 0;
}

void received_keep_results(const char *job_directory)
{
    char *from = xformat("%s/" LIST, job_directory);
    char *to = xformat("%s/" LIST_WITH_RESULTS, job_directory);

    (void)rename(from, to); /* fails harmlessly if an earlier world has renamed the list */
    free(from);
    free(to);
}

/* Removes PATH if it is unchanged since it was shipped. Returns true for a non-empty directory,
 * whose contents should be examined. A directory that has become a mount point or a symbolic link
 * returns false, since it leads to files that are not the job's. */
static bool remove_if_unchanged(int directory, const char *path, time_t date)
{
    struct stat file;

    if (fstatat(directory, path, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISDIR(file.st_mode))
        return unlinkat(directory, path, AT_REMOVEDIR) < 0 && errno == ENOTEMPTY;
    if (file.st_mtim.tv_sec == date && file.st_mtim.tv_nsec == 0)
        unlinkat(directory, path, 0);
    return false;
}

/* Python writes a cache beside any module that it imports. The cache is not a result to keep. */
static void remove_python_cache(const char *top, const char *subdirectory)
{
    char *path = xformat("%s/%s/__pycache__", top, subdirectory);
    struct error ignored; /* what stays is reported as a result */

    remove_directory(path, NULL, &ignored);
    free(path);
}

/* Removes the unchanged files in LIST from the directory TOP, which is open as DIRECTORY. */
static void remove_listed(int directory, const char *top, struct span list)
{
    struct strv entered = {0};
    struct buf skipped = {0};
    uint64_t date = 0;

    span_number(span_cut(&list, '\0'), INT64_MAX, &date);
    while (list.len) {
        char *path = span_dup(span_cut(&list, '\0'));

        if (skipped.len && strncmp(path, skipped.ptr, skipped.len) == 0) {
            free(path);
        } else if (remove_if_unchanged(directory, path, (time_t)date)) {
            fchmodat(directory, path, 0700, AT_SYMLINK_NOFOLLOW);
            strv_add_take(&entered, path);
        } else {
            buf_clear(&skipped);
            buf_printf(&skipped, "%s/", path);
            free(path);
        }
    }
    for (size_t i = entered.count; i--;) {
        remove_python_cache(top, entered.v[i]);
        unlinkat(directory, entered.v[i], AT_REMOVEDIR);
    }
    remove_python_cache(top, ".");
    strv_fini(&entered);
    buf_fini(&skipped);
}

bool received_sort_out(const char *job_directory)
{
    char *list = xformat("%s/" LIST_WITH_RESULTS, job_directory);
    char *top = xformat("%s/" SHIP_SUBDIRECTORY, job_directory);
    struct buf text = {0};
    bool has_results = access(list, F_OK) == 0 && rmdir(top) < 0 && errno == ENOTEMPTY;
    int directory = has_results ? open(top, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;

    if (directory >= 0) {
        file_read(list, SIZE_MAX, &text);
        remove_listed(directory, top, buf_span(&text));
        close(directory);
        has_results = rmdir(top) < 0;
    }
    buf_fini(&text);
    free(list);
    free(top);
    return has_results;
}
