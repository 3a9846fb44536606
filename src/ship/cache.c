#include "ship/cache.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/reader.h"
#include "link/key.h"

/* The date comes first, so names sort from the oldest tree to the newest. */
static void format_path(const char *cache, const struct cached_tree *tree, struct buf *out)
{
    struct buf fields = {0};

    buf_u64(&fields, tree->stored_ns);
    buf_u64(&fields, tree->shipped_ns);
    buf_u64(&fields, tree->project);
    buf_u64(&fields, tree->bytes);
    buf_u64(&fields, tree->entries);
    buf_clear(out);
    buf_printf(out, "%s/" CACHE_PREFIX, cache);
    buf_hex(out, buf_span(&fields));
    buf_fini(&fields);
}

static int by_bytes(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* file_list orders runs of digits by their value, which is wrong for hexadecimal. */
static void list_by_age(const char *cache, struct strv *names)
{
    file_list(cache, names);
    if (names->count)
        qsort(names->v, names->count, sizeof *names->v, by_bytes);
}

/* Whether NAME is a tree of this user's. PATH then gets its path, and STATUS its status. */
static bool read_tree(const char *cache, struct span name, struct cached_tree *tree,
                      struct buf *path, struct stat *status)
{
    char fields[sizeof *tree];
    struct reader r = reader_of(BYTES_OF(fields));

    if (!span_skip(&name, CACHE_PREFIX) || !hex_decode(name, fields, sizeof fields))
        return false;
    tree->stored_ns = reader_u64(&r);
    tree->shipped_ns = reader_u64(&r);
    tree->project = reader_u64(&r);
    tree->bytes = reader_u64(&r);
    tree->entries = reader_u64(&r);
    format_path(cache, tree, path);
    return lstat(buf_string(path), status) == 0 && S_ISDIR(status->st_mode) &&
           status->st_uid == geteuid();
}

bool cache_take(const char *cache, uint64_t project, const char *to, struct cached_tree *tree)
{
    struct strv names = {0};
    struct buf path = {0};
    struct stat status;
    bool found = false;

    list_by_age(cache, &names);
    for (size_t i = names.count; !found && i--;)
        found = read_tree(cache, span_of(names.v[i]), tree, &path, &status) &&
                tree->project == project && (!to || rename(buf_string(&path), to) == 0);
    strv_fini(&names);
    buf_fini(&path);
    return found;
}

bool cache_put(const char *cache, const char *from, const struct cached_tree *tree, uint64_t limit,
               const char *bin)
{
    struct strv names = {0};
    struct buf path = {0};
    struct cached_tree other;
    struct stat status;

    format_path(cache, tree, &path);

    bool stored = tree->bytes <= limit && rename(from, buf_string(&path)) == 0;
    list_by_age(cache, &names);
    for (size_t i = names.count; i--;) {
        if (!read_tree(cache, span_of(names.v[i]), &other, &path, &status))
            continue;
        if (other.bytes <= limit) {
            limit -= other.bytes;
            continue;
        }

        char *to = xformat("%s/%s", bin, names.v[i]);
        (void)rename(buf_string(&path), to); /* fails if another job has just taken the tree */
        free(to);
    }
    strv_fini(&names);
    buf_fini(&path);
    return stored;
}
