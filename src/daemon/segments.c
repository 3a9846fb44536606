#include "daemon/segments.h"

#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"

#define SHM "/dev/shm/"
#define RANDOM_NAME "mpich_shar_tmp"

static void note_path(struct segments *s, struct span path)
{
    if (span_skip(&path, SHM RANDOM_NAME) && path.len == SEGMENT_SUFFIX && !span_has(path, '/'))
        memcpy(s->suffixes[s->count++ % SEGMENTS_MAX], path.ptr, path.len);
}

/* MPICH 3 puts the path as it is, and MPICH 4 in hexadecimal, padded with NULs. */
void segments_note_put(struct segments *s, struct span value)
{
    char path[sizeof(SHM RANDOM_NAME) + SEGMENT_SUFFIX] = "";

    note_path(s, value);
    if (value.len >= 2 * sizeof path && value.ptr[0] == '2' &&
        sodium_hex2bin((uint8_t *)path, sizeof path, value.ptr, 2 * (sizeof path - 1), NULL, NULL,
                       NULL) == 0)
        note_path(s, span_of(path));
}

static void note_held_by(struct segments *s, uint32_t pid)
{
    char *directory = xformat("/proc/%u/fd", pid);
    struct strv descriptors = {0};
    struct buf maps = {0};

    file_list(directory, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        char *link = xformat("%s/%s", directory, descriptors.v[i]), path[NAME_MAX];
        ssize_t length = readlink(link, path, sizeof path);

        note_path(s, (struct span){path, length > 0 ? (size_t)length : 0});
        free(link);
    }
    for (struct span lines = file_read_at(&maps, "/proc/%u/maps", pid); lines.len;) {
        struct span line = span_cut(&lines, '\n');

        for (int field = 0; field < 5; field++)
            span_word(&line);
        note_path(s, span_trim(line));
    }
    buf_fini(&maps);
    strv_fini(&descriptors);
    free(directory);
}

void segments_note_held(struct segments *s, bool (*is_the_jobs)(void *ctx, pid_t pid), void *ctx)
{
    struct strv names = {0}, pids = {0};
    uint32_t pid;

    file_list(SHM, &names);
    for (size_t i = 0; i < names.count && !pids.count; i++)
        if (span_among(span_of(names.v[i]), RANDOM_NAME "*"))
            file_list("/proc", &pids);
    for (size_t i = 0; i < pids.count; i++)
        if (span_u32(span_of(pids.v[i]), INT32_MAX, &pid) && is_the_jobs(ctx, (pid_t)pid))
            note_held_by(s, pid);
    strv_fini(&names);
    strv_fini(&pids);
}

static void remove_from_shm(const char *prefix, const char *rest)
{
    char *path = xformat(SHM "%s%s", prefix, rest);

    unlink(path);
    free(path);
}

void segments_remove(const struct segments *s)
{
    for (unsigned i = 0; i < MIN(s->count, SEGMENTS_MAX); i++)
        remove_from_shm(RANDOM_NAME, s->suffixes[i]);
}

/* After 5.0, a count of the initialisations is added to the name before it is hashed. */
static bool is_named_after(struct span name, const char *world_name)
{
    enum { INITIALISATIONS = 8 };
    char text[NAME_MAX];

    if (!span_skip(&name, "mpich_shm_") && !span_skip(&name, "mpich_vci_"))
        return false;
    for (unsigned count = 0; count <= INITIALISATIONS; count++) {
        snprintf(text, sizeof text, count ? "%s-%u" : "%s", world_name, count);
        if (fnv1a(span_of(text)) == strtoul(name.ptr, NULL, 16))
            return true;
    }
    return false;
}

void segments_remove_named_after(const char *world_name)
{
    struct strv names = {0};

    file_list(SHM, &names);
    for (size_t i = 0; i < names.count; i++)
        if (is_named_after(span_of(names.v[i]), world_name))
            remove_from_shm("", names.v[i]);
    strv_fini(&names);
}
