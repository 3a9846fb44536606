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
#define OPENMP_MARKER "__KMP_REGISTERED_LIB_" /* then PID_UID */

enum { RANDOM_LENGTH = 6 };

/* If the table is full, the new name overwrites the first entry. */
static void note(struct segments *s, uint32_t world, bool is_hashed, struct span text)
{
    struct segment_name *name = s->names;

    while (name < s->names + s->count && name->world)
        name++;
    if (name == s->names + SEGMENTS_MAX)
        name = s->names;
    else if (name == s->names + s->count)
        s->count++;
    snprintf(name->text, sizeof name->text, "%.*s", SPAN_ARG(text));
    name->is_hashed = is_hashed;
    name->world = world;
}

void segments_note_world(struct segments *s, uint32_t world, const char *world_name)
{
    note(s, world, true, span_of(world_name));
}

static void note_path(struct segments *s, uint32_t world, struct span path)
{
    if (span_skip(&path, SHM RANDOM_NAME) && path.len == RANDOM_LENGTH && !span_has(path, '/'))
        note(s, world, false, path);
}

/* MPICH 3 puts the path as it is, and MPICH 4 in hexadecimal, padded with NULs. */
void segments_note_put(struct segments *s, uint32_t world, struct span value)
{
    char path[sizeof(SHM RANDOM_NAME) + RANDOM_LENGTH] = "";

    note_path(s, world, value);
    if (value.len >= 2 * sizeof path && value.ptr[0] == '2' &&
        sodium_hex2bin((uint8_t *)path, sizeof path, value.ptr, 2 * (sizeof path - 1), NULL, NULL,
                       NULL) == 0)
        note_path(s, world, span_of(path));
}

static void note_held_by(struct segments *s, uint32_t world, uint32_t pid)
{
    char *directory = xformat("/proc/%u/fd", pid);
    struct strv descriptors = {0};
    struct buf maps = {0};

    file_list(directory, &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        char *link = xformat("%s/%s", directory, descriptors.v[i]), path[NAME_MAX];
        ssize_t length = readlink(link, path, sizeof path);

        note_path(s, world, (struct span){path, length > 0 ? (size_t)length : 0});
        free(link);
    }
    for (struct span lines = file_read_at(&maps, "/proc/%u/maps", pid); lines.len;) {
        struct span line = span_cut(&lines, '\n');

        for (int field = 0; field < 5; field++)
            span_word(&line);
        note_path(s, world, span_trim(line));
    }
    buf_fini(&maps);
    strv_fini(&descriptors);
    free(directory);
}

void segments_remove_openmp_marker(pid_t pid)
{
    char *path = xformat(SHM OPENMP_MARKER "%d_%u", pid, getuid());

    unlink(path);
    free(path);
}

void segments_prepare_end(struct segments *s, uint32_t world,
                          bool (*is_the_worlds)(const void *ctx, pid_t pid), const void *ctx)
{
    struct strv names = {0}, pids = {0};
    uint32_t pid;

    file_list(SHM, &names);
    for (size_t i = 0; i < names.count; i++) {
        struct span name = span_of(names.v[i]);

        if (span_skip(&name, RANDOM_NAME) && !pids.count)
            file_list("/proc", &pids);
        else if (span_skip(&name, OPENMP_MARKER) &&
                 span_u32(span_cut(&name, '_'), INT32_MAX, &pid) && is_the_worlds(ctx, (pid_t)pid))
            segments_remove_openmp_marker((pid_t)pid);
    }
    for (size_t i = 0; i < pids.count; i++)
        if (span_u32(span_of(pids.v[i]), INT32_MAX, &pid) && is_the_worlds(ctx, (pid_t)pid))
            note_held_by(s, world, pid);
    strv_fini(&names);
    strv_fini(&pids);
}

static void remove_from_shm(const char *prefix, const char *rest)
{
    char *path = xformat(SHM "%s%s", prefix, rest);

    unlink(path);
    free(path);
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

static void remove_named_after(const char *world_name)
{
    struct strv names = {0};

    file_list(SHM, &names);
    for (size_t i = 0; i < names.count; i++)
        if (is_named_after(span_of(names.v[i]), world_name))
            remove_from_shm("", names.v[i]);
    strv_fini(&names);
}

void segments_remove(struct segments *s, uint32_t world)
{
    for (struct segment_name *name = s->names; name < s->names + s->count; name++) {
        if (!name->world || (world != ALL_SEGMENTS && name->world != world))
            continue;
        if (name->is_hashed)
            remove_named_after(name->text);
        else
            remove_from_shm(RANDOM_NAME, name->text);
        name->world = 0;
    }
}
