#include "base/tmpdir.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"

#define CLAIM_MARK "_"

enum {
    NO_PLACE = TMPDIR_PLACES_MAX,
    MARK_AT = sizeof TMPDIR_PREFIX - 1 + 2 * TMPDIR_RANDOM_BYTES, /* in a directory's name */
    CLAIMED_PREFIX_LENGTH = MARK_AT + 1,
};

/* Guards the record, and is never held across a call that could block. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void list_place(const char *prefix, const char *place, uid_t owner, struct strv *paths)
{
    struct strv names = {0};

    file_list(place, &names);
    for (size_t i = 0; i < names.count; i++) {
        char *path = xformat("%s/%s", place, names.v[i]);
        struct stat file;

        if (strncmp(names.v[i], prefix, strlen(prefix)) == 0 && lstat(path, &file) == 0 &&
            (file.st_uid == geteuid() || file.st_uid == owner))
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
    list_place(all->prefix, place, all->owners[i], &paths);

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
        all->owners[i] = geteuid();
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

    struct stat made;
    if (*path && lstat(*path, &made) == 0)
        all->owners[held] = made.st_uid;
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
    list_place(all->prefix, SHARED_MEMORY, geteuid(), paths);
    for (unsigned i = 0; i < all->count; i++)
        list_place(all->prefix, all->places[i], all->owners[i], paths);
}

/* A claim is a lock on one byte of the directory SHARED_MEMORY, at the offset that the prefix's
 * digits spell. It needs no file of its own, ends with its process however that dies, and is seen
 * from every container that shares the directory. */
static struct flock claim_of(const char *prefix, short type)
{
    return (struct flock){
        .l_type = type, .l_start = strtol(prefix + strlen(TMPDIR_PREFIX), NULL, 16), .l_len = 1};
}

void tmpdirs_claim(struct tmpdirs *all)
{
    struct flock claim = claim_of(all->prefix, F_RDLCK);
    int fd = open(SHARED_MEMORY, O_RDONLY | O_DIRECTORY | O_CLOEXEC); /* stays open for good */

    if (fcntl(fd, F_OFD_SETLK, &claim) == 0)
        all->prefix[MARK_AT] = CLAIM_MARK[0];
}

static bool has_claimed_prefix(const char *name)
{
    return strlen(name) == CLAIMED_PREFIX_LENGTH + strlen("XXXXXX") &&
           span_among(span_of(name), TMPDIR_PREFIX "*") && name[MARK_AT] == CLAIM_MARK[0] &&
           strspn(name + strlen(TMPDIR_PREFIX), "0123456789abcdef") == 2UL * TMPDIR_RANDOM_BYTES;
}

/* Other places may be shared with hosts whose claims cannot be seen from here. So a prefix counts
 * as abandoned only if one of its directories is in SHARED_MEMORY. */
void tmpdirs_list_abandoned(const struct tmpdirs *own, struct strv *paths)
{
    const char *places[] = {SHARED_MEMORY, "/tmp", getenv("TMPDIR")};
    DIR *memory = opendir(SHARED_MEMORY);
    struct stat file;

    if (!memory)
        return;
    for (struct dirent *entry; (entry = readdir(memory));) {
        char *name = entry->d_name;

        if (!has_claimed_prefix(name) || strncmp(name, own->prefix, CLAIMED_PREFIX_LENGTH) == 0 ||
            fstatat(dirfd(memory), name, &file, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISDIR(file.st_mode) || file.st_uid != geteuid())
            continue;

        struct flock claim = claim_of(name, F_WRLCK);
        if (fcntl(dirfd(memory), F_OFD_GETLK, &claim) < 0 || claim.l_type != F_UNLCK)
            continue;
        name[CLAIMED_PREFIX_LENGTH] = '\0';
        for (size_t k = 0; k < LENGTH(places) && places[k]; k++)
            list_place(name, places[k], geteuid(), paths);
    }
    closedir(memory);
}
