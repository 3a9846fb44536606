#include "ship/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "ship/pattern.h"

#define IGNORE_FILE ".musterignore"

struct walk {
    struct manifest *m;
    const struct tree_rules *rules;
    struct ignore_rules ignore;
    struct buf source, path; /* of the file at hand */
    struct buf text;
    unsigned depth;
    unsigned unlinked; /* the levels since the top, or since the last link that was followed */
    struct error *err;
};

void manifest_fini(struct manifest *m)
{
    for (size_t i = 0; i < m->nroots; i++) {
        free(m->roots[i].source);
        free(m->roots[i].path);
    }
    free(m->roots);
    items_fini(&m->items);
    table_fini(&m->sources, free);
    strv_fini(&m->plugins);
}

const char *path_below(const char *path, const char *directory)
{
    size_t length = strlen(directory);

    if (strncmp(path, directory, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length + (path[length] == '/');
}

void path_between(struct span path, struct span target, struct buf *out)
{
    for (span_cut(&path, '/'); path.len; span_cut(&path, '/'))
        buf_puts(out, "../");
    buf_add(out, target.len ? target : SPAN("."));
}

void manifest_add_root(struct manifest *m, const char *real_source, const char *path)
{
    *PUSH(m->roots, m->nroots) =
        (struct root){.source = xstrdup(real_source), .path = xstrdup(path)};
}

bool manifest_locate(const struct manifest *m, const char *source, struct buf *out)
{
    const struct root *inmost = NULL;

    for (const struct root *root = m->roots; root < m->roots + m->nroots; root++)
        if (path_below(source, root->source) &&
            (!inmost || strlen(root->source) > strlen(inmost->source)))
            inmost = root;
    if (!inmost)
        return false;

    const char *rest = path_below(source, inmost->source);
    buf_printf(out, "%s%s%s", inmost->path, *inmost->path && *rest ? "/" : "", rest);
    return true;
}

static bool cannot_ship(struct walk *w, const char *why)
{
    return fail(w->err, "cannot ship %s: %s", buf_string(&w->source), why);
}

/* The copy of a file gets the seconds of its mtime, by which Python judges its bytecode. The
 * nanoseconds are a hash of the file's version, by which a host judges a copy in its cache. Some
 * file systems count in steps of 100 ns. */
static struct item item_for_file(const struct stat *file)
{
    const uint64_t version[] = {file->st_dev, file->st_ino, (uint64_t)file->st_ctim.tv_sec,
                                (uint64_t)file->st_ctim.tv_nsec};
    struct span identity = {.ptr = (const char *)version, .len = 2 * sizeof *version};

    return (struct item){
        .entry = {.kind = SHIP_FILE,
                  .number = (uint64_t)file->st_size,
                  .seconds = (uint32_t)file->st_mtim.tv_sec,
                  .nanoseconds = (uint32_t)(ship_hash(BYTES_OF(version)) % 10000000 * 100)},
        .inode = file->st_nlink > 1 ? ship_hash(identity) : 0};
}

static void add_item(struct walk *w, struct item item, mode_t mode)
{
    item.entry.bytes = buf_span(&w->path);
    item.entry.mode = mode & 0777;
    buf_clear(&w->text);
    if (w->rules->edit && (item.entry.kind == SHIP_FILE || item.entry.kind == SHIP_LINK))
        w->rules->edit(w->rules->ctx, buf_string(&w->source), &item, &w->text);
    if (item.skip || item.entry.kind != SHIP_FILE)
        item.inode = 0;
    if (item.entry.kind == SHIP_FILE) {
        item.source = buf_span(&w->source);
        item.entry.number += item.head.len - item.skip;
    } else {
        item.entry.number = 0;
    }
    items_add(&w->m->items, &item);
}

static bool add_link(struct walk *w, const char *target)
{
    add_item(w, (struct item){.entry = {.kind = SHIP_LINK, .target = span_of(target)}}, 0);
    return true;
}

/* Lists the file at hand as a link to the copy of REAL_PATH, if that has a copy. */
static bool add_link_to_copy(struct walk *w, const char *real_path)
{
    struct buf copy = {0}, target = {0};
    bool has_copy = manifest_locate(w->m, real_path, &copy);

    if (has_copy) {
        path_between(buf_span(&w->path), buf_span(&copy), &target);
        add_link(w, buf_string(&target));
    }
    buf_fini(&copy);
    buf_fini(&target);
    return has_copy;
}

/* Whether a link that is DEPTH levels down in a tree never leaves the tree on its way to TARGET. */
static bool stays_in_tree(struct span target, unsigned depth)
{
    if (span_skip(&target, "/"))
        return false;
    while (target.len && depth) {
        struct span part = span_cut(&target, '/');

        depth = span_is(part, "..") ? depth - 1 : depth + (part.len && !span_is(part, "."));
    }
    return depth;
}

static bool add_directory(struct walk *w, const struct stat *directory);

static bool add_file(struct walk *w, const struct stat *file)
{
    if (w->m->cancelled)
        return fail(w->err, "the job has ended");
    if (w->depth > SHIP_DEPTH_MAX || w->m->items.count >= SHIP_ITEMS_MAX)
        return fail(w->err, "cannot ship %s: the limits are %d levels and %d files",
                    buf_string(&w->source), SHIP_DEPTH_MAX, SHIP_ITEMS_MAX);
    if (S_ISDIR(file->st_mode))
        return add_directory(w, file);
    if (!S_ISREG(file->st_mode)) /* a socket or a pipe in a tree means nothing on another host */
        return w->depth || cannot_ship(w, "it is neither a file nor a directory");
    if (w->rules->has_plugins && strstr(file_base_name(buf_string(&w->path)), ".so"))
        strv_add(&w->m->plugins, buf_string(&w->source));
    add_item(w, item_for_file(file), file->st_mode);
    return true;
}

static bool add_symbolic_link(struct walk *w)
{
    const char *source = buf_string(&w->source);
    char target[PATH_MAX] = "";
    struct stat file;

    if (readlink(source, target, sizeof target - 1) < 0)
        return cannot_ship(w, explain(errno));
    if (stays_in_tree(span_of(target), w->unlinked) || stat(source, &file) < 0 ||
        !realpath(source, target))
        return add_link(w, target);
    if (add_link_to_copy(w, target))
        return true;
    if (!S_ISREG(file.st_mode) && !(S_ISDIR(file.st_mode) && w->rules->follows_links))
        return add_link(w, target);

    unsigned unlinked = w->unlinked;
    w->unlinked = 0;

    bool valid = add_file(w, &file);
    w->unlinked = unlinked;
    return valid;
}

/* Whether the path at hand was added by name already. If another file has it, sets *VALID false. */
static bool is_taken(struct walk *w, bool *valid)
{
    const char *rival = table_get(&w->m->sources, buf_span(&w->path));
    const char *source = buf_string(&w->source);
    struct stat ours, theirs;

    if (rival && (stat(source, &ours) < 0 || stat(rival, &theirs) < 0 ||
                  ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino))
        *valid = fail(w->err, "cannot ship both %s and %s: they have the same name", rival, source);
    return rival;
}

static bool add_entry(struct walk *w, int directory, const char *name)
{
    const char *separate = w->rules->separate;
    struct stat file;
    bool valid = true;

    if (fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT || cannot_ship(w, explain(errno));
    if (ignore_matches(&w->ignore, buf_span(&w->path), S_ISDIR(file.st_mode)) ||
        is_taken(w, &valid))
        return valid;
    if (separate && span_is(buf_span(&w->source), separate))
        return add_link_to_copy(w, separate);
    return S_ISLNK(file.st_mode) ? add_symbolic_link(w) : add_file(w, &file);
}

static bool read_ignore_file(struct walk *w, int directory)
{
    if (faccessat(directory, IGNORE_FILE, F_OK, 0) < 0)
        return true;

    char *name = xformat("%s/" IGNORE_FILE, buf_string(&w->source));
    buf_clear(&w->text);

    bool valid =
        file_read_text(name, &w->text, w->err) &&
        ignore_parse(&w->ignore, buf_span(&w->text), w->path.len + (w->path.len > 0), name, w->err);
    free(name);
    return valid;
}

static bool add_directory(struct walk *w, const struct stat *directory)
{
    size_t source_length = w->source.len, path_length = w->path.len, rules = w->ignore.count;
    DIR *dir = opendir(buf_string(&w->source));

    if (!dir)
        return cannot_ship(w, explain(errno));
    if (path_length)
        add_item(w, (struct item){.entry.kind = SHIP_DIRECTORY}, directory->st_mode);
    w->depth++;
    w->unlinked++;

    bool valid = read_ignore_file(w, dirfd(dir));
    for (const struct dirent *entry; valid && (entry = readdir(dir));) {
        if (span_among(span_of(entry->d_name), ". .."))
            continue;
        buf_u8(&w->source, '/');
        buf_puts(&w->source, entry->d_name);
        buf_puts(&w->path, path_length ? "/" : "");
        buf_puts(&w->path, entry->d_name);
        valid = add_entry(w, dirfd(dir), entry->d_name);
        w->source.len = source_length;
        w->path.len = path_length;
    }
    closedir(dir);
    w->depth--;
    w->unlinked--;
    ignore_truncate(&w->ignore, rules);
    if (path_length && (directory->st_mode & S_IRWXU) != S_IRWXU)
        add_item(w, (struct item){.entry.kind = SHIP_MODE}, directory->st_mode);
    return valid;
}

static void add_directories_above(struct manifest *m, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        struct span above = {.ptr = path, .len = (size_t)(slash - path)};

        if (table_get(&m->sources, above))
            continue;
        table_put(&m->sources, above, xstrdup("muster's own files"));
        items_add(&m->items,
                  &(struct item){.entry = {.kind = SHIP_DIRECTORY, .bytes = above, .mode = 0700}});
    }
}

void manifest_add_link(struct manifest *m, const char *path, const char *target)
{
    add_directories_above(m, path);
    items_add(&m->items,
              &(struct item){
                  .entry = {.kind = SHIP_LINK, .bytes = span_of(path), .target = span_of(target)}});
}

bool manifest_add(struct manifest *m, const char *source, const char *path,
                  const struct tree_rules *rules, struct error *err)
{
    static const struct tree_rules plain;
    struct walk w = {.m = m, .rules = rules ? rules : &plain, .err = err};
    struct stat file;

    buf_puts(&w.source, source);
    buf_puts(&w.path, path);

    bool valid =
        (stat(source, &file) == 0 && access(source, R_OK) == 0) || cannot_ship(&w, explain(errno));
    if (valid && !is_taken(&w, &valid)) {
        add_directories_above(m, path);
        table_put(&m->sources, span_of(path), xstrdup(source));
        if (w.rules->ignored)
            ignore_parse(&w.ignore, span_of(w.rules->ignored), w.path.len + (w.path.len > 0), "",
                         err);
        valid = add_file(&w, &file);
    }
    ignore_truncate(&w.ignore, 0);
    buf_fini(&w.source);
    buf_fini(&w.path);
    buf_fini(&w.text);
    return valid;
}
