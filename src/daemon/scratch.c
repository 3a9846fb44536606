#include "daemon/scratch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "link/key.h"

#define SHM "/dev/shm"

struct scratch *scratch_new(void)
{
    struct scratch *s =
        mmap(NULL, sizeof *s, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char *random = random_hex(6);

    if (s == MAP_FAILED)
        s = NEW(struct scratch); /* which reports the lack of memory */
    snprintf(s->name, sizeof s->name, "muster.%s", random);
    free(random);
    s->began = time(NULL) - 1; /* file times come from a coarser clock */
    return s;
}

const char *scratch_directory(struct scratch *s, const char *preferred, uint64_t room,
                              struct error *err)
{
    const char *places[] = {preferred, getenv("TMPDIR"), "/tmp", "/var/tmp", SHM, getenv("HOME")};
    uint64_t most = 0;

    for (size_t i = 0; !s->directory[0] && i < LENGTH(places); i++) {
        struct statvfs fs;

        if (!places[i] || places[i][0] != '/' || statvfs(places[i], &fs) < 0 ||
            (fs.f_flag & (room ? ST_RDONLY | ST_NOEXEC : ST_RDONLY)))
            continue;

        uint64_t available = fs.f_blocks ? (uint64_t)fs.f_bavail * fs.f_frsize : UINT64_MAX;
        most = MAX(most, available);
        if (available <= room)
            continue;
        /* Named before it is made, so that the guard never misses it. */
        snprintf(s->directory, sizeof s->directory, "%s/%s", places[i], s->name);
        if (mkdir(s->directory, 0700) < 0)
            s->directory[0] = '\0';
    }
    if (s->directory[0])
        return s->directory;
    fail(err,
         "they need %" PRIu64 " bytes, and no temporary directory from which programs can run "
         "has more than %" PRIu64 " free",
         room, most);
    hint(err, "name a larger one with --tmpdir");
    return NULL;
}

char *scratch_shared_memory_path(const struct scratch *s)
{
    return access(SHM, W_OK) == 0 ? xformat(SHM "/%s.shm", s->name) : NULL;
}

void scratch_make_shared_memory(struct scratch *s)
{
    char *path = s->has_shared_memory ? NULL : scratch_shared_memory_path(s);

    if (path) {
        s->has_shared_memory = true;
        mkdir(path, 0700);
    }
    free(path);
}

static void remove_from_shm(const char *name, const char *suffix)
{
    char *path = xformat(SHM "/%s%s", name, suffix);

    file_remove_tree(path);
    free(path);
}

/* MPICH 5 names its segments after a hash of the world's name; after 5.0, with a count of the
 * initialisations added to it. */
static bool is_mpich_segment(const struct scratch *s, struct span name)
{
    enum { INITIALISATIONS = 8 };
    char text[sizeof s->job_name + 32];

    if (!span_skip(&name, "mpich_shm_") && !span_skip(&name, "mpich_vci_"))
        return false;

    unsigned long hash = strtoul(name.ptr, NULL, 16);
    for (uint32_t world = 1; world <= s->wired_worlds; world++) {
        for (unsigned count = 0; count <= INITIALISATIONS; count++) {
            snprintf(text, sizeof text, count ? "%s@%u-%u" : "%s@%u", s->job_name, world, count);
            if (fnv1a(span_of(text)) == hash)
                return true;
        }
    }
    return false;
}

/* Other libraries make a file with a random name, and remove it once all their ranks have it open.
 * One of ours that is newer than the job and that nobody has open or mapped, which is when the
 * kernel grants a write lease, was left by a rank that died in between. */
static bool is_abandoned_segment(const struct scratch *s, const char *name)
{
    if (!span_among(span_of(name), "mpich_shar_tmp* Intel_MPI_*"))
        return false;

    char *path = xformat(SHM "/%s", name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat file;
    bool abandoned = fd >= 0 && fstat(fd, &file) == 0 && file.st_uid == geteuid() &&
                     file.st_mtime >= s->began && fcntl(fd, F_SETSIG, SIGURG) == 0 &&
                     fcntl(fd, F_SETLEASE, F_WRLCK) == 0;

    if (fd >= 0)
        close(fd);
    free(path);
    return abandoned;
}

void scratch_remove(struct scratch *s)
{
    struct strv names = {0};

    if (s->directory[0])
        file_remove_tree(s->directory);
    if (s->has_shared_memory)
        remove_from_shm(s->name, ".shm");

    if (s->wired_worlds)
        file_list(SHM, &names);
    for (size_t i = 0; i < names.count; i++)
        if (is_mpich_segment(s, span_of(names.v[i])) || is_abandoned_segment(s, names.v[i]))
            remove_from_shm(names.v[i], "");
    strv_fini(&names);
}
