#include "ship/received.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define LIST "shipped.list" /* paths, each ended by a NUL */

int shipped_list_create(const char *job_directory)
{
    char *path = xformat("%s/" LIST, job_directory);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    free(path);
    return fd;
}

bool shipped_list_add(int list, const char *path)
{
    return file_write_all(list, (struct span){path, strlen(path) + 1});
}

bool shipped_file_close(int fd, time_t date)
{
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = date}});
    return close(fd) == 0;
}

static bool is_unchanged(int directory, const char *path, time_t date, bool *is_directory)
{
    struct stat file;

    if (fstatat(directory, path, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    *is_directory = S_ISDIR(file.st_mode);
    return *is_directory || (file.st_mtim.tv_sec == date && file.st_mtim.tv_nsec == 0);
}

bool shipped_remove_unchanged(const char *job_directory, time_t date)
{
    char *list = xformat("%s/" LIST, job_directory);
    char *top = xformat("%s/" SHIP_SUBDIRECTORY, job_directory);
    int directory = open(top, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct strv paths = {0};
    struct buf text = {0};
    bool is_directory;

    file_read(list, SIZE_MAX, &text);
    /* A directory that is mounted over, or is now a link, leads to files that are not ours. */
    struct buf foreign = {0};
    for (struct span rest = buf_span(&text); rest.len;) {
        char *path = span_dup(span_cut(&rest, '\0'));
        bool inside_foreign = foreign.len && strncmp(path, foreign.ptr, foreign.len) == 0;

        if (inside_foreign) {
            free(path);
        } else if (!is_unchanged(directory, path, date, &is_directory) ||
                   (unlinkat(directory, path, is_directory ? AT_REMOVEDIR : 0) < 0 &&
                    errno == EBUSY)) {
            buf_clear(&foreign);
            buf_printf(&foreign, "%s/", path);
            free(path);
        } else if (is_directory) {
            fchmodat(directory, path, 0700, 0);
            strv_add_take(&paths, path);
        } else {
            free(path);
        }
    }
    for (size_t i = paths.count; i--;)
        unlinkat(directory, paths.v[i], AT_REMOVEDIR);
    if (directory >= 0)
        close(directory);

    bool empty = rmdir(top) == 0 || errno == ENOENT;
    strv_fini(&paths);
    buf_fini(&foreign);
    buf_fini(&text);
    free(list);
    free(top);
    return empty;
}
