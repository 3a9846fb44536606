#include "base/remove.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/strv.h"

enum { PATH_SHOWN = 600 };

/* A directory that is being emptied. Only the deepest is open; the way back up is "..". */
struct level {
    struct level *above;
    dev_t device;
    ino_t inode;
    struct strv subdirectories; /* the subdirectories that must be emptied before removal */
    size_t next;
    size_t path_length;
};

struct removal {
    int fd;
    struct level *level;
    struct buf path; /* the path of the open directory, with a final slash */
    bool failed;
    struct error *err;
};

static _Atomic uint64_t progress;

uint64_t remove_progress(void)
{
    return progress;
}

void remove_note_progress(void)
{
    progress++;
}

static void note_failure(struct removal *r, const char *name, int errnum)
{
    if (!r->failed)
        fail(r->err, "cannot remove %.*s%s: %s", (int)MIN(r->path.len, PATH_SHOWN),
             buf_string(&r->path), name,
             errnum == EBUSY ? "something is mounted there" : strerror(errnum));
    r->failed = true;
}

/* Tries to remove NAME, and returns true if it is a directory that must be emptied first. The
 * kernel answers EBUSY for a mount point before it looks inside, so a mount point is never entered,
 * even if it is a bind mount of the same file system. */
static bool needs_emptying(struct removal *r, const char *name)
{
    progress++;
    if (unlinkat(r->fd, name, 0) == 0 ||
        (errno == EISDIR && unlinkat(r->fd, name, AT_REMOVEDIR) == 0) || errno == ENOENT)
        return false;
    if (errno == ENOTEMPTY || errno == EEXIST)
        return true;
    note_failure(r, name, errno);
    return false;
}

static void move_to(struct removal *r, int fd)
{
    if (r->fd != AT_FDCWD)
        close(r->fd);
    r->fd = fd;
}

/* Opens a directory and makes it writable, since its owner may have removed its permissions. A
 * process that is still running may replace the directory with a symbolic link at any moment, so no
 * call here follows links. */
static int open_for_emptying(int parent, const char *name)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int fd = openat(parent, name, flags);

    if (fd < 0 && errno == EACCES) {
        fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
        fd = openat(parent, name, flags);
    }
    if (fd >= 0)
        fchmod(fd, 0700);
    return fd;
}

static void descend(struct removal *r, const char *name, const char *keep)
{
    int fd = open_for_emptying(r->fd, name);
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0) {
        note_failure(r, name, errno);
        return;
    }

    struct level *level = NEW(struct level);
    *level = (struct level){
        .above = r->level, .device = file.st_dev, .inode = file.st_ino, .path_length = r->path.len};
    r->level = level;
    buf_printf(&r->path, "%s/", name);
    move_to(r, fd);

    DIR *dir = fdopendir(fcntl(fd, F_DUPFD_CLOEXEC, 0));
    for (struct dirent *entry; dir && (entry = readdir(dir));)
        if (!span_among(span_of(entry->d_name), ". ..") &&
            !(keep && strcmp(entry->d_name, keep) == 0) && needs_emptying(r, entry->d_name))
            strv_add(&level->subdirectories, entry->d_name);
    if (dir)
        closedir(dir);
}

/* Leaves an emptied directory, and removes it. If the directory was moved meanwhile, ".." is no
 * longer its old parent, and the removal stops. */
static void ascend(struct removal *r)
{
    struct level *done = r->level, *above = done->above;
    struct stat file;

    r->level = above;
    r->path.len = done->path_length;
    strv_fini(&done->subdirectories);
    free(done);
    move_to(r, above ? openat(r->fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : AT_FDCWD);
    if (!above)
        return;

    const char *name = above->subdirectories.v[above->next - 1];
    if (fstat(r->fd, &file) < 0 || file.st_dev != above->device || file.st_ino != above->inode)
        move_to(r, -1);
    if (unlinkat(r->fd, name, AT_REMOVEDIR) < 0)
        note_failure(r, name, r->fd < 0 ? ESTALE : errno);
}

bool remove_directory(const char *path, const char *keep, struct error *err)
{
    struct removal r = {.fd = AT_FDCWD, .err = err};

    if (needs_emptying(&r, path)) {
        descend(&r, path, keep);
        while (r.level) {
            if (r.level->next < r.level->subdirectories.count)
                descend(&r, r.level->subdirectories.v[r.level->next++], NULL);
            else
                ascend(&r);
        }
        if (rmdir(path) < 0 && !keep && errno != ENOENT)
            note_failure(&r, path, errno);
    }
    buf_fini(&r.path);
    return !r.failed;
}
