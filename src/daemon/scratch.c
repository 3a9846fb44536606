#include "daemon/scratch.h"

#include <inttypes.h>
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

/* Libraries make such a file, tell their peers its path in hex, and remove it once all have it
 * open. */
void scratch_spot_litter(struct scratch *s, struct span bytes)
{
    struct span prefix = SPAN("=2F6465762F73686D2F"); /* SHM and a slash */
    const char *at = memmem(bytes.ptr, bytes.len, prefix.ptr, prefix.len);
    char name[sizeof *s->litter] = "";

    if (!at || s->nlitter == SCRATCH_LITTER_MAX)
        return;
    span_take(&bytes, (size_t)(at - bytes.ptr) + prefix.len);
    for (size_t i = 0; i < sizeof name - 1 && hex_decode(span_take(&bytes, 2), &name[i], 1); i++)
        continue;
    if (!strchr(name, '/') && span_among(span_of(name), "mpich_shar_tmp* Intel_MPI_*"))
        memcpy(s->litter[s->nlitter++], name, sizeof name);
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

void scratch_remove(struct scratch *s)
{
    struct strv names = {0};

    if (s->directory[0])
        file_remove_tree(s->directory);
    if (s->has_shared_memory)
        remove_from_shm(s->name, ".shm");
    for (uint32_t i = 0; i < s->nlitter; i++)
        remove_from_shm(s->litter[i], "");
    if (s->wired_worlds)
        file_list(SHM, &names);
    for (size_t i = 0; i < names.count; i++)
        if (is_mpich_segment(s, span_of(names.v[i])))
            remove_from_shm(names.v[i], "");
    strv_fini(&names);
}
