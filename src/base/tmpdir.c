#include "base/tmpdir.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

enum { NO_PLACE = TMPDIR_PLACES_MAX };

/* Guards the record, and is never held across a call that could block. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void list_place(const struct tmpdirs *all, const char *place, struct strv *paths)
{
    struct strv names = {0};

    file_list(place, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = xformat("%s/%s", place, names.v[i]);
        struct stat file;

        if (strncmp(names.v[i], all->prefix, strlen(all->prefix)) == 0 && lstat(path, &file) == 0 &&
            file.st_uid == geteuid())
            strv_add(paths, path);
        free(path);
    }
    strv_fini(&names);
}

static void forget_if_unused(struct tmpdirs *all, unsigned i)
{
    struct strv paths = {0};

    pthread_mutex_lock(&lock);
    char *place = all->making[i] ? NULL : xstrdup(all->places[i]);
    uint64_t uses = all->uses[i];
    pthread_mutex_unlock(&lock);
    if (!place)
        return;
    list_place(all, place, &paths);

    pthread_mutex_lock(&lock);
    if (paths.count == 0 && all->uses[i] == uses)
        all->places[i][0] = '\0';
    pthread_mutex_unlock(&lock);
    strv_fini(&paths);
    free(place);
}

/* Returns the index of PLACE, which stays recorded until release_place; or NO_PLACE. */
static unsigned hold_place(struct tmpdirs *all, const char *place)
{
    pthread_mutex_lock(&lock);

    unsigned i = 0, vacant = all->count;
    for (; i < all->count && strcmp(all->places[i], place) != 0; i++)
        if (!all->places[i][0])
            vacant = i;
    if (i == all->count && (i = vacant) != NO_PLACE) {
        snprintf(all->places[i], sizeof all->places[i], "%s", place);
        all->count += i == all->count;
    }
    if (i != NO_PLACE) {
        all->making[i]++;
        all->uses[i]++;
    }
    pthread_mutex_unlock(&lock);
    return i;
}

static void release_place(struct tmpdirs *all, unsigned i)
{
    pthread_mutex_lock(&lock);
    all->making[i]--;
    pthread_mutex_unlock(&lock);
}

static char *make_directory(const struct tmpdirs *all, const char *place)
{
    char *path = xformat("%s/%sXXXXXX", place, all->prefix);

    if (mkdtemp(path))
        return path;
    free(path);
    return NULL;
}

char *tmpdir_make_in_memory(const struct tmpdirs *all)
{
    return make_directory(all, SHARED_MEMORY);
}

/* False if the record is full. Otherwise PATH is set, to NULL if PLACE takes no directory. */
static bool make_recorded(struct tmpdirs *all, const char *place, char **path)
{
    if (strcmp(place, SHARED_MEMORY) == 0) {
        *path = tmpdir_make_in_memory(all);
        return true;
    }

    unsigned held = hold_place(all, place);
    if (held == NO_PLACE) {
        for (unsigned i = 0; i < TMPDIR_PLACES_MAX; i++)
            forget_if_unused(all, i);
        held = hold_place(all, place);
    }
    if (held == NO_PLACE)
        return false;
    *path = make_directory(all, place);
    release_place(all, held);
    return true;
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
        char *path = NULL;
        if (available > room && !make_recorded(all, places[i], &path)) {
            fail(err, "running jobs have files in %d places, which is the limit",
                 TMPDIR_PLACES_MAX);
            hint(err, "give them one --tmpdir");
            return NULL;
        }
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
    list_place(all, SHARED_MEMORY, paths);
    for (unsigned i = 0; i < all->count; i++)
        list_place(all, all->places[i], paths);
}
