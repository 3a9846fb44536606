#include "ship/save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "link/key.h"
#include "ship/pattern.h"

/* Makes NAME in the saver's directory. Fails with EEXIST if the name is taken. */
typedef bool maker(struct saver *s, const char *name, const char *target);

static void drop_entry(struct saver *s)
{
    if (s->file > 0)
        close(s->file);
    if (s->unsaved)
        unlinkat(s->directory, s->unsaved, 0);
    if (s->directory > 0)
        close(s->directory);
    s->file = s->directory = 0;
    xreplace(&s->unsaved, NULL);
    xreplace(&s->name, NULL);
}

void saver_fini(struct saver *s)
{
    drop_entry(s);
    free(s->first_clash);
    buf_fini(&s->path);
}

/* Tries NAME, NAME.HOST, NAME.HOST.2 and so on. Adds the last that it tried to the saver's path. */
static bool make_unused(struct saver *s, struct span name, maker *make, const char *target)
{
    size_t start = s->path.len;

    for (unsigned tries = 0;; tries++) {
        s->path.len = start;
        buf_add(&s->path, name);
        if (tries)
            buf_printf(&s->path, ".%s", file_base_name(s->host));
        if (tries > 1)
            buf_printf(&s->path, ".%u", tries);
        if (make(s, buf_string(&s->path) + start, target))
            return true;
        if (errno != EEXIST)
            return false;
        s->renamed = true;
    }
}

static bool enter_directory(struct saver *s, const char *name, const char *target)
{
    if (mkdirat(s->directory, name, 0777) < 0 && errno != EEXIST)
        return false;

    int fd = openat(s->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        errno = errno == ENOTDIR || errno == ELOOP ? EEXIST : errno;
        return false;
    }
    close(s->directory);
    s->directory = fd;
    return true;
}

static bool make_link(struct saver *s, const char *name, const char *target)
{
    return symlinkat(target, s->directory, name) == 0;
}

/* An empty file reserves the name. Not every file system has hard links, or RENAME_NOREPLACE. */
static bool name_file(struct saver *s, const char *name, const char *target)
{
    int fd = openat(s->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return fd >= 0 && close(fd) == 0 && renameat(s->directory, s->unsaved, s->directory, name) == 0;
}

static bool finish_entry(struct saver *s, maker *make, const char *target)
{
    s->path.len = s->name_start;
    if (!make_unused(s, span_of(s->name), make, target))
        return false;
    if (s->renamed && !s->clashes++)
        s->first_clash = xstrdup(buf_string(&s->path));
    xreplace(&s->unsaved, NULL);
    drop_entry(s);
    return true;
}

static bool finish_file_if_whole(struct saver *s)
{
    int fd = s->file;

    if (s->left)
        return true;
    s->file = 0;
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = s->seconds}});
    return close(fd) == 0 && finish_entry(s, name_file, NULL);
}

static bool begin_entry(struct saver *s, const struct ship_step *step)
{
    struct span rest = step->bytes;

    buf_clear(&s->path);
    s->renamed = false;
    if ((s->directory = open(s->target, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return false;
    for (; span_has(rest, '/'); buf_u8(&s->path, '/'))
        if (!make_unused(s, span_cut(&rest, '/'), enter_directory, NULL))
            return false;
    s->name = span_dup(rest);
    s->name_start = s->path.len;
    buf_add(&s->path, rest);

    char *text = step->kind == SHIP_LINK ? span_dup(step->target) : random_hex(8);
    bool begun;
    if (step->kind == SHIP_LINK) {
        begun = finish_entry(s, make_link, text);
    } else {
        s->left = step->number;
        s->seconds = step->seconds;
        s->unsaved = xformat(".muster-part.%s", text);
        s->file = openat(s->directory, s->unsaved, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                         step->mode & 0777);
        begun = s->file >= 0 && finish_file_if_whole(s);
    }
    free(text);
    return begun;
}

static bool is_allowed(const struct saver *s, const struct ship_step *step)
{
    if (s->left || s->complete)
        return step->kind == SHIP_DATA && s->left && step->bytes.len <= s->left;
    return step->kind == SHIP_END ||
           ((step->kind == SHIP_FILE ||
             (step->kind == SHIP_LINK && ship_path_is_plain(step->target))) &&
            patterns_cover(s->patterns, step->bytes));
}

bool saver_take(struct saver *s, struct span steps, struct error *err)
{
    for (struct reader r = reader_of(steps); reader_more(&r);) {
        struct ship_step step = ship_step_decode(&r);
        bool saved = true;

        if (r.failed || !is_allowed(s, &step))
            return fail(err, "what arrived is malformed");
        if (step.kind == SHIP_END) {
            s->complete = true;
        } else if (step.kind == SHIP_DATA) {
            s->left -= step.bytes.len;
            saved = file_write_all(s->file, step.bytes) && finish_file_if_whole(s);
        } else {
            saved = begin_entry(s, &step);
        }
        if (!saved)
            return fail(err, "cannot write %s/%s: %s", s->target, buf_string(&s->path),
                        explain(errno));
    }
    return true;
}
