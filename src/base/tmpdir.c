#include "base/tmpdir.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

static bool record_place(struct tmpdirs *all, const char *place)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    unsigned i = 0;

    pthread_mutex_lock(&lock);
    while (i < all->count && strcmp(all->places[i], place) != 0)
        i++;
    if (i == all->count && i < TMPDIR_PLACES_MAX) {
        snprintf(all->places[i], sizeof all->places[i], "%s", place);
        all->count++;
    }
    pthread_mutex_unlock(&lock);
    errno = ENOSPC;
    return i < TMPDIR_PLACES_MAX;
}

char *tmpdir_make_in(struct tmpdirs *all, const char *place)
{
    char *path = xformat("%s/%sXXXXXX", place, all->prefix);

    if (record_place(all, place) && mkdtemp(path))
        return path;
    free(path);
    return NULL;
}

char *tmpdir_make(struct tmpdirs *all, const char *preferred, uint64_t room, struct error *err)
{
    const char *places[] = {preferred,  getenv("TMPDIR"), "/tmp",
                            "/var/tmp", SHARED_MEMORY,    getenv("HOME")};
    uint64_t most = 0;

    for (size_t i = 0; i < LENGTH(places); i++) {
        struct statvfs fs;

        if (!places[i] || places[i][0] != '/' || statvfs(places[i], &fs) < 0 ||
            (fs.f_flag & (room ? ST_RDONLY | ST_NOEXEC : ST_RDONLY)))
            continue;

        uint64_t available = fs.f_blocks ? (uint64_t)fs.f_bavail * fs.f_frsize : UINT64_MAX;
        char *path = available > room ? tmpdir_make_in(all, places[i]) : NULL;
        if (path)
            return path;
        if (available <= room)
            most = MAX(most, available);
    }
    fail(err,
         "they need %" PRIu64 " bytes, and no temporary directory from which programs can run "
         "has more than %" PRIu64 " free",
         room, most);
    hint(err, "name a larger one with --tmpdir");
    return NULL;
}

void tmpdirs_list(const struct tmpdirs *all, struct strv *paths)
{
    for (unsigned i = 0; i < all->count; i++) {
        struct strv names = {0};

        file_list(all->places[i], &names);
        for (size_t j = 0; j < names.count; j++) {
            char *path = xformat("%s/%s", all->places[i], names.v[j]);
            struct stat file;

            if (strncmp(names.v[j], all->prefix, strlen(all->prefix)) == 0 &&
                lstat(path, &file) == 0 && file.st_uid == geteuid())
                strv_add(paths, path);
            free(path);
        }
        strv_fini(&names);
    }
}
