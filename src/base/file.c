#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read(const char *path, size_t limit, struct buf *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t start = out->len;
    char chunk[8192]; /* so that the usual file of a few bytes needs no large block */
    ssize_t count;

    if (fd < 0)
        return false;
    do {
        count = read(fd, chunk, sizeof chunk);
        buf_add(out, (struct span){chunk, (size_t)MAX(count, 0)});
    } while (count > 0 && out->len - start <= limit);

    int error = count > 0 ? EFBIG : errno;
    close(fd);
    errno = error;
    return count == 0;
}

struct span file_read_at(struct buf *out, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof path, format, args);
    va_end(args);
    buf_clear(out);
    file_read(path, TEXT_FILE_MAX, out);
    return span_trim(buf_span(out));
}

bool file_write_all(int fd, struct span bytes)
{
    while (bytes.len) {
        ssize_t count = write(fd, bytes.ptr, bytes.len);

        if (count >= 0)
            span_take(&bytes, (size_t)count);
        else if (errno == EAGAIN) /* someone who shares the descriptor made it non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool file_replace(const char *path, struct span bytes)
{
    char *draft = xformat("%s.%d.tmp", path, getpid());
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool done = fd >= 0 && file_write_all(fd, bytes) && fsync(fd) == 0 && rename(draft, path) == 0;
    int error = errno;

    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !done)
        unlink(draft);
    free(draft);
    errno = error;
    return done;
}

static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

void file_list(const char *directory, struct strv *names)
{
    DIR *dir = opendir(directory);

    if (!dir)
        return;
    for (struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            strv_add(names, entry->d_name);
    closedir(dir);
    if (names->count)
        qsort(names->v, names->count, sizeof *names->v, by_version);
}

bool file_make_directories(const char *path)
{
    char *partial = xformat("%s/", path);
    bool made = true;

    for (char *slash = partial; made && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        made = mkdir(partial, 0777) == 0 || errno == EEXIST;
        *slash = '/';
    }
    free(partial);
    return made;
}

char *file_resolve(const char *directory, const char *path)
{
    return directory && *directory && *path != '/' ? xformat("%s/%s", directory, path)
                                                   : xstrdup(path);
}

const char *file_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

/* Cuts LINE at the first '#' outside quotes. A quote that is never closed is taken for an
 * apostrophe, so a '#' after it still starts a comment. */
static struct span without_comment(struct span line)
{
    size_t length = 0;

    for (; length < line.len && line.ptr[length] != '#'; length++) {
        const char *at = line.ptr + length;
        const char *closing =
            *at == '"' || *at == '\'' ? memchr(at + 1, *at, line.len - length - 1) : NULL;

        if (closing)
            length = (size_t)(closing - line.ptr);
    }
    return span_take(&line, length);
}

bool text_parse_lines(struct span text, const char *name, line_parser *parse, void *ctx,
                      struct error *err)
{
    span_skip(&text, "\xef\xbb\xbf");

    char line_end = span_has(text, '\n') ? '\n' : '\r';
    for (unsigned number = 1; text.len; number++) {
        struct span line = span_cut(&text, line_end);

        if (span_has(line, '\0'))
            return fail(err, "%s:%u: holds a NUL byte; save the file as UTF-8", name, number);
        line = span_trim(without_comment(line));
        if (line.len && !parse(ctx, line, err))
            return fail_at(err, "%s:%u: ", name, number);
    }
    return true;
}

bool file_read_text(const char *path, struct buf *out, struct error *err)
{
    if (file_read(path, TEXT_FILE_MAX, out))
        return true;
    if (errno == EFBIG)
        return fail(err, "%s is larger than the limit of %d MiB", path, TEXT_FILE_MAX >> 20);
    return fail(err, "cannot read %s: %s", path, explain(errno));
}

bool file_parse_lines(const char *path, line_parser *parse, void *ctx, struct error *err)
{
    struct buf text = {0};
    bool parsed = file_read_text(path, &text, err) &&
                  text_parse_lines(buf_span(&text), path, parse, ctx, err);

    buf_fini(&text);
    return parsed;
}
