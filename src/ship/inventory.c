#include "ship/inventory.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/remove.h"
#include "ship/pattern.h"
#include "ship/protocol.h"

struct walk {
    uint64_t *slots; /* a hash table of the records, where 0 is free */
    size_t nslots;
    struct buf path;
    bool prune;
    file_visitor *visit;
    void *ctx;
};

/* A directory's size and mtime change with its contents, which are judged one by one. */
static uint64_t record_of(struct span path, const struct stat *file)
{
    const uint64_t facts[] = {ship_hash(path), file->st_ino, (uint64_t)file->st_size,
                              (uint64_t)file->st_mtim.tv_sec, (uint64_t)file->st_mtim.tv_nsec};
    struct span used = BYTES_OF(facts);

    if (S_ISDIR(file->st_mode))
        used.len = 2 * sizeof *facts;
    return ship_hash(used) | 1;
}

void inventory_record(struct span path, const struct stat *file, struct buf *records)
{
    uint64_t record = record_of(path, file);

    buf_add(records, BYTES_OF(record));
}

static uint64_t *slot_for(const struct walk *w, uint64_t record)
{
    size_t i = record % w->nslots;

    while (w->slots[i] && w->slots[i] != record)
        i = (i + 1) % w->nslots;
    return &w->slots[i];
}

static bool load(struct walk *w, const char *inventory)
{
    int fd = open(inventory, O_RDONLY | O_CLOEXEC);
    uint64_t records[512];
    struct stat file;
    ssize_t got = 0;

    if (fd < 0)
        return false;

    size_t left = fstat(fd, &file) < 0 ? 0 : (size_t)file.st_size / sizeof *records;
    w->nslots = left + left / 4 + 1;
    w->slots = xcalloc(w->nslots, sizeof *w->slots);
    while (left && (got = read(fd, records, sizeof records)) > 0)
        for (size_t i = 0; left && i < (size_t)got / sizeof *records; i++, left--)
            *slot_for(w, records[i]) = records[i];
    close(fd);
    return got >= 0;
}

static enum file_origin origin_of(const struct walk *w, const struct stat *file)
{
    const struct strv bytecode = {.v = (char *[]){"**/__pycache__"}, .count = 1};

    if (*slot_for(w, record_of(buf_span(&w->path), file)))
        return FILE_SHIPPED;
    return patterns_cover(&bytecode, buf_span(&w->path)) ? FILE_BYTECODE : FILE_RESULT;
}

static bool walk_directory(struct walk *w, int parent, const char *name, unsigned depth,
                           enum descent descent)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    size_t length = w->path.len;

    if (!dir)
        return false;
    for (const struct dirent *entry; (entry = readdir(dir)); w->path.len = length) {
        struct found_file file = {.directory = fd, .name = entry->d_name};

        if (descent == DESCEND_TO_DIRECTORIES && entry->d_type != DT_DIR &&
            entry->d_type != DT_UNKNOWN)
            continue;
        if (span_among(span_of(file.name), ". ..") ||
            fstatat(fd, file.name, &file.status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        remove_note_progress();
        buf_puts(&w->path, length ? "/" : "");
        buf_puts(&w->path, file.name);
        file.path = buf_string(&w->path);
        file.origin = origin_of(w, &file.status);

        enum descent below = w->visit(w->ctx, &file);
        if (below == DESCEND_NOT || !S_ISDIR(file.status.st_mode) || depth > 2 * SHIP_DEPTH_MAX)
            continue;
        if (file.origin == FILE_SHIPPED && (file.status.st_mode & S_IRWXU) != S_IRWXU)
            fchmodat(fd, file.name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
        walk_directory(w, fd, file.name, depth + 1, below);
        if (w->prune)
            unlinkat(fd, file.name, AT_REMOVEDIR);
    }
    closedir(dir);
    return true;
}

bool inventory_walk(const char *inventory, const char *tree, bool prune, file_visitor *visit,
                    void *ctx)
{
    struct walk w = {.prune = prune, .visit = visit, .ctx = ctx};
    bool walked = access(tree, F_OK) == 0 && load(&w, inventory) &&
                  walk_directory(&w, AT_FDCWD, tree, 0, DESCEND_TO_ALL);

    free(w.slots);
    buf_fini(&w.path);
    return walked;
}

void remove_within(const char *tree, const char *path)
{
    char *whole = xformat("%s/%s", tree, path);
    struct error ignored; /* the caller meets what stays in its next step */

    remove_directory(whole, NULL, &ignored);
    free(whole);
}
