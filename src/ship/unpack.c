#include "ship/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/remove.h"
#include "ship/received.h"

enum { RECORDS_HELD = 32 * 1024 };

static bool close_descriptor(int *fd)
{
    bool closed = *fd <= 0 || close(*fd) == 0;

    *fd = 0;
    return closed;
}

void unpacker_fini(struct unpacker *u)
{
    close_descriptor(&u->file);
    close_descriptor(&u->tree);
    close_descriptor(&u->inventory);
    close_descriptor(&u->cache_mark);
    close_descriptor(&u->parent);
    buf_fini(&u->parent_path);
    free(u->directory);
    free(u->warning);
    free(u->tree_path);
    ship_terms_fini(&u->terms);
    buf_fini(&u->answer);
    buf_fini(&u->records);
    buf_fini(&u->path);
    buf_fini(&u->wanted);
    *u = (struct unpacker){.dirs = u->dirs, .tmpdir = u->tmpdir};
}

static bool cannot_write(const struct unpacker *u, struct error *err)
{
    return fail(err, "they need %" PRIu64 " bytes in %s: %s", u->terms.bytes, u->directory,
                explain(errno));
}

/* Makes the job's directory within the cache if it can, so that a tree can be renamed into it. */
static bool make_directory(struct unpacker *u, bool *is_in_cache, struct error *err)
{
    const struct ship_terms *t = &u->terms;
    const char *cache = t->bytes <= t->cache_bytes ? t->cache : NULL;
    const char *place = cache ? cache : u->tmpdir;
    struct cached_tree tree;

    if (cache) {
        file_make_directories(cache);
        received_sweep(cache);
    }

    bool has_tree = cache && cache_take(cache, t->project, NULL, &tree);
    if (!(u->directory = tmpdir_make(u->dirs, place, has_tree ? 1 : MAX(t->bytes, 1), err)))
        return false;
    if (place && strncmp(u->directory, place, strlen(place)) != 0)
        u->warning = xformat("%s %s is missing, full, read-only or noexec there",
                             cache ? "--ship-cache" : "--tmpdir", place);
    *is_in_cache = cache && !u->warning;
    if (t->cache && !cache)
        xreplace(&u->warning, "they are larger than --ship-cache-size");
    return true;
}

/* A second SHIP_BEGIN means that the first round was cut short, so its files are removed. */
static bool begin(struct unpacker *u, const struct ship_step *step, struct error *err)
{
    struct statfs place;
    bool is_in_cache;

    if (u->directory && !remove_directory(u->directory, NULL, err))
        return false;
    unpacker_fini(u);
    if (!ship_terms_decode(&u->terms, &(struct reader){.rest = step->bytes}))
        return fail(err, "what arrived is malformed");
    if (!make_directory(u, &is_in_cache, err))
        return false;
    u->round = step->number;
    u->begun = true;
    u->offering = u->terms.cache;
    u->in_memory = statfs(u->directory, &place) == 0 && place.f_type == TMPFS_MAGIC;
    crypto_onetimeauth_init(&u->tag, u->terms.key);

    buf_printf(&u->path, "%s/" SHIP_NEW_INVENTORY, u->directory);
    u->inventory = open(buf_string(&u->path), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    u->tree_path = xformat("%s/" SHIP_SUBDIRECTORY, u->directory);
    if (is_in_cache)
        u->cache_mark = received_mark_cached(u->directory, &u->terms);
    if (!is_in_cache || !cache_take(u->terms.cache, u->terms.project, u->tree_path, &u->cached)) {
        u->cached = (struct cached_tree){0};
        mkdir(u->tree_path, 0700);
    }

    struct stat tree;
    u->tree = open(u->tree_path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (u->inventory < 0 || u->tree < 0 || fstat(u->tree, &tree) < 0)
        return cannot_write(u, err);
    u->has_strays = nanoseconds_of(tree.st_mtim) > u->cached.stored_ns;
    return true;
}

static bool flush_records(struct unpacker *u)
{
    bool written = file_write_all(u->inventory, buf_span(&u->records));

    buf_clear(&u->records);
    return written;
}

static bool record(struct unpacker *u, const struct stat *file)
{
    u->disk_bytes += (uint64_t)file->st_blocks * 512;
    inventory_record(buf_span(&u->path), file, &u->records);
    return u->records.len < RECORDS_HELD || flush_records(u);
}

static bool set_date(const struct unpacker *u, struct stat *file)
{
    futimens(u->file, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, u->date});
    return fstat(u->file, file) == 0;
}

static bool finish_file(struct unpacker *u)
{
    struct stat file;

    u->takes_data = false;
    if (u->file <= 0)
        return true;
    if (!set_date(u, &file))
        return false;
    /* Where dates are whole seconds, a rank's write in this same second would not show. */
    if (file.st_mtim.tv_nsec == 0 && labs(file.st_mtim.tv_sec - time(NULL)) < 2) {
        u->date.tv_sec -= 4;
        set_date(u, &file);
    }
    return record(u, &file) && close_descriptor(&u->file);
}

/* Opens the directory of PATH as U's PARENT, and returns PATH's last name. Most entries follow one
 * of the same directory, and the kernel then has a single name to look up. */
static const char *enter_parent(struct unpacker *u, const char *path)
{
    const char *name = file_base_name(path);
    struct span above = {path, (size_t)(name - path)};

    if (u->parent > 0 && span_equal(above, buf_span(&u->parent_path)))
        return name;
    close_descriptor(&u->parent);
    buf_clear(&u->parent_path);
    buf_add(&u->parent_path, above);
    u->parent = openat(u->tree, above.len ? buf_string(&u->parent_path) : ".", O_PATH | O_CLOEXEC);
    return name;
}

/* Whether FILE, which is NAME in U's PARENT, is what STEP describes. */
static bool is_current(const struct unpacker *u, const struct ship_step *step, const char *name,
                       const char *target, const struct stat *file)
{
    char text[PATH_MAX];
    struct stat first;

    switch (step->kind) {
    case SHIP_DIRECTORY:
        return S_ISDIR(file->st_mode);
    case SHIP_LINK:
        return readlinkat(u->parent, name, text, sizeof text) == (ssize_t)step->target.len &&
               memcmp(text, target, step->target.len) == 0;
    case SHIP_HARD_LINK:
        return fstatat(u->tree, target, &first, AT_SYMLINK_NOFOLLOW) == 0 &&
               first.st_ino == file->st_ino;
    default:
        return file->st_mode == (S_IFREG | step->mode) && (uint64_t)file->st_size == step->number &&
               file->st_mtim.tv_sec == step->seconds &&
               file->st_mtim.tv_nsec == step->nanoseconds &&
               nanoseconds_of(file->st_ctim) <= u->cached.shipped_ns;
    }
}

/* Whether the tree from the cache has the entry already. Anything else at its path is removed. */
static bool reuse(struct unpacker *u, const struct ship_step *step, const char *path,
                  const char *target, struct stat *file)
{
    const char *name = u->cached.stored_ns ? enter_parent(u, path) : NULL;

    if (!name || fstatat(u->parent, name, file, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    u->found++;
    u->has_strays |= S_ISDIR(file->st_mode) && nanoseconds_of(file->st_mtim) > u->cached.stored_ns;
    if (is_current(u, step, name, target, file))
        return true;
    remove_within(u->tree_path, path);
    return false;
}

static bool create(struct unpacker *u, const struct ship_step *step, const char *path,
                   const char *target)
{
    switch (step->kind) {
    case SHIP_DIRECTORY:
        return mkdirat(u->tree, path, 0700) == 0;
    case SHIP_LINK:
        return symlinkat(target, u->tree, path) == 0;
    case SHIP_HARD_LINK:
        return linkat(u->tree, target, u->tree, path, 0) == 0;
    default:
        u->takes_data = true;
        u->date = (struct timespec){.tv_sec = step->seconds, .tv_nsec = step->nanoseconds};
        u->file = openat(u->tree, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        return u->file >= 0 && fchmod(u->file, step->mode & 0777) == 0;
    }
}

static void want(struct unpacker *u, uint64_t index)
{
    while (u->wanted.len <= index / 8)
        buf_u8(&u->wanted, 0);
    ((uint8_t *)u->wanted.ptr)[index / 8] |= (uint8_t)(1 << index % 8);
}

static bool make_entry(struct unpacker *u, const struct ship_step *step, const char *target)
{
    const char *path = buf_string(&u->path);
    mode_t mode = step->mode & 0777;
    uint64_t index = u->offered++;
    struct stat file;

    if (step->kind == SHIP_MODE)
        return u->offering || fchmodat(u->tree, path, mode, 0) == 0;
    if (!u->offering || !reuse(u, step, path, target, &file)) {
        if (u->offering && (step->kind == SHIP_OFFER || step->kind == SHIP_HARD_LINK)) {
            want(u, index);
            return true;
        }
        if (!create(u, step, path, target))
            return errno == EEXIST && u->cached.stored_ns && !u->offering; /* for other hosts */
        if (step->kind == SHIP_FILE)
            return true;
        if (fstatat(u->tree, path, &file, AT_SYMLINK_NOFOLLOW) < 0)
            return false;
    }
    if (step->kind == SHIP_DIRECTORY && (file.st_mode & 0777) != (mode | S_IRWXU))
        fchmodat(u->tree, path, mode | S_IRWXU, 0);
    if (step->kind == SHIP_HARD_LINK)
        file.st_blocks = 0; /* they are counted under the file's first name */
    return record(u, &file);
}

static bool take_entry(struct unpacker *u, const struct ship_step *step)
{
    if (!finish_file(u))
        return false;
    buf_clear(&u->path);
    buf_add(&u->path, step->bytes);

    char *target = step->target.len ? span_dup(step->target) : NULL;
    bool made = make_entry(u, step, target ? target : "");
    free(target);
    return made;
}

static enum descent remove_if_stale(void *tree, const struct found_file *file)
{
    if (file->origin != FILE_SHIPPED)
        remove_within(tree, file->path);
    return file->origin == FILE_SHIPPED ? DESCEND_TO_ALL : DESCEND_NOT;
}

/* Removes what the cached tree has beyond the launcher's list, and says what it lacks. */
static bool answer(struct unpacker *u)
{
    char *inventory = xformat("%s/" SHIP_NEW_INVENTORY, u->directory);
    bool is_exact = !u->cached.stored_ns || (u->found == u->cached.entries && !u->has_strays);
    bool valid = flush_records(u) && (is_exact || inventory_walk(inventory, u->tree_path, false,
                                                                 remove_if_stale, u->tree_path));

    u->offering = false;
    close_descriptor(&u->parent);
    ship_step_encode(
        &(struct ship_step){.kind = SHIP_WANT, .number = u->round, .bytes = buf_span(&u->wanted)},
        &u->answer);
    free(inventory);
    return valid;
}

static bool end(struct unpacker *u, struct span theirs, struct error *err)
{
    uint8_t ours[crypto_onetimeauth_BYTES];

    u->begun = false;
    if (!finish_file(u) || !flush_records(u) || futimens(u->inventory, NULL) < 0 ||
        !close_descriptor(&u->inventory))
        return cannot_write(u, err);
    close_descriptor(&u->tree);
    buf_fini(&u->records);
    if (u->cache_mark > 0)
        received_note_size(u->cache_mark, u->disk_bytes);
    crypto_onetimeauth_final(&u->tag, ours);
    if (!span_equal(theirs, BYTES_OF(ours)))
        return fail(err, "what arrived is not what the launcher read");
    u->complete = true;
    ship_step_encode(&(struct ship_step){.kind = SHIP_WRITTEN, .number = u->round}, &u->answer);
    return true;
}

bool unpacker_take(struct unpacker *u, struct reader *steps, struct error *err)
{
    struct span encoded = steps->rest;
    struct ship_step step = ship_step_decode(steps);

    if (steps->failed || (step.kind != SHIP_BEGIN && !u->begun) ||
        (step.kind == SHIP_DATA && !u->takes_data) ||
        (step.kind > SHIP_ASK && step.kind != SHIP_END))
        return fail(err, "what arrived is malformed");
    if (step.kind == SHIP_BEGIN)
        return begin(u, &step, err);
    if (step.kind == SHIP_END)
        return end(u, step.bytes, err);
    crypto_onetimeauth_update(&u->tag, (const uint8_t *)encoded.ptr, encoded.len - steps->rest.len);
    return (step.kind == SHIP_DATA  ? u->file <= 0 || file_write_all(u->file, step.bytes)
            : step.kind == SHIP_ASK ? answer(u)
                                    : take_entry(u, &step)) ||
           cannot_write(u, err);
}
