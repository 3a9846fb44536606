#include "daemon/tmpdir.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/remove.h"
#include "link/key.h"
#include "ship/received.h"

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
    s->shipped_date = time(NULL) - 2;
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

void scratch_remove(struct scratch *s, const char *host)
{
    bool keep = s->has_results && !shipped_remove_unchanged(s->directory, s->shipped_date);
    char *shared_memory = xformat(SHM "/%s.shm", s->name);
    struct error err;

    if (keep)
        notice("kept what the ranks wrote on %s in %s/" SHIP_SUBDIRECTORY, host, s->directory);
    if (s->directory[0] && !remove_tree(s->directory, keep ? SHIP_SUBDIRECTORY : NULL, &err))
        notice("on %s, %s", host, err.cause);
    if (s->has_shared_memory && !remove_tree(shared_memory, NULL, &err))
        notice("on %s, %s", host, err.cause);
    free(shared_memory);

    segments_remove(&s->segments);
    for (uint32_t world = 1; world <= s->wired_worlds; world++) {
        char *name = xformat("%s@%u", s->job_name, world);

        segments_remove_named_after(name);
        free(name);
    }
}
