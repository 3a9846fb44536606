#include "pool/task_source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/worker.h"
#include "launcher/report.h"

enum { CHUNK = 64 * 1024, LOG_LINE_MAX = 32 << 20 }; /* room to name every host */

static bool cannot_read(const char *name, int error, struct error *err)
{
    return fail(err, "cannot read %s: %s", name, explain(error));
}

static bool read_log_lines(struct successes *s, int fd, const char *path, struct error *err)
{
    struct buf text = {0};
    unsigned number = 0;
    bool valid = true;

    for (ssize_t count = 1; valid && count > 0;) {
        if ((count = buf_read(&text, fd, MAX(CHUNK, text.len))) < 0)
            valid = cannot_read(path, errno, err);

        struct span rest = buf_span(&text);
        while (valid && (count ? span_has(rest, '\n') : rest.len > 0)) {
            number++;
            valid = successes_add(s, span_cut(&rest, '\n'), err) ||
                    fail_at(err, "%s:%u: ", path, number);
        }
        buf_consume(&text, text.len - rest.len);
        if (valid && text.len > LOG_LINE_MAX)
            valid = fail(err, "%s:%u: the line is longer than the limit of %d MiB", path,
                         number + 1, LOG_LINE_MAX >> 20);
    }
    buf_fini(&text);
    return valid;
}

/* A log that is missing is empty, so that the first run may have --resume too. */
static bool read_log(struct successes *s, const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT || cannot_read(path, errno, err);

    bool valid = read_log_lines(s, fd, path, err);
    close(fd);
    successes_sort(s);
    return valid;
}

int task_log_open(const char *path, struct error *err)
{
    int stream = report_stream(path); /* opened anew, it would have an offset of its own */
    int fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0)
                         : open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    struct stat file;
    char last = '\n';

    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size) {
        int reading = open(path, O_RDONLY | O_CLOEXEC);

        if (pread(reading, &last, 1, file.st_size - 1) != 1)
            last = '\0';
        close(reading);
    }
    if (fd >= 0 && (last == '\n' || file_write_all(fd, SPAN("\n"))))
        return fd;
    fail(err, "cannot write the task log %s: %s", path, explain(errno));
    return -1;
}

static void read_chunk(void *ctx)
{
    struct task_source *s = ctx;

    buf_clear(&s->chunk);
    do { /* a named pipe would read as ended before its writer has opened it */
        poll(&(struct pollfd){s->fd, POLLIN, 0}, 1, -1);
        s->error = buf_read(&s->chunk, s->fd, CHUNK) < 0 ? errno : 0;
    } while (s->error == EAGAIN);
}

static void take_chunk(void *ctx)
{
    struct task_source *s = ctx;

    s->reading = false;
    if (s->error)
        cannot_read(s->name, s->error, &s->failure);
    else
        s->file.ended = s->chunk.len == 0;
    buf_add(&s->file.bytes, buf_span(&s->chunk));
}

static bool check_line(struct task_source *s, struct task_options_cache *cache,
                       struct task_line line, struct error *err)
{
    struct span command;
    struct task_options *options = task_options_get(cache, line.text, &command, err);

    if (options)
        task_options_put_back(cache, options);
    s->total++;
    if (s->successes.count)
        successes_match(&s->successes, task_id(line.text), line.number);
    return options;
}

static bool check_file(struct task_source *s, struct task_options_cache *cache, struct error *err)
{
    off_t start = lseek(s->fd, 0, SEEK_CUR);
    struct task_line line;

    while (!s->file.ended) {
        read_chunk(s);
        take_chunk(s);
        if (s->error)
            return cannot_read(s->name, s->error, err);
        for (enum task_result got; (got = task_file_next(&s->file, &line, err));)
            if (got == TASK_BAD || !check_line(s, cache, line, err))
                return fail_at(err, "%s:%u: ", s->name, line.number);
    }
    buf_fini(&s->file.bytes);
    s->file = (struct task_file){0};
    s->is_counted = true;
    return lseek(s->fd, start, SEEK_SET) == start || cannot_read(s->name, errno, err);
}

bool task_source_open(struct task_source *s, const struct options *o,
                      struct task_options_cache *options, struct error *err)
{
    bool is_stdin = strcmp(o->tasks, "-") == 0;
    struct stat file, log;

    *s = (struct task_source){is_stdin ? "stdin" : o->tasks};
    s->fd = is_stdin ? STDIN_FILENO : open(o->tasks, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (s->fd < 0 || fstat(s->fd, &file) < 0)
        return cannot_read(s->name, errno, err);
    if (S_ISDIR(file.st_mode))
        return cannot_read(s->name, EISDIR, err);
    if (S_ISREG(file.st_mode) && o->task_log && stat(o->task_log, &log) == 0 &&
        log.st_dev == file.st_dev && log.st_ino == file.st_ino)
        return fail(err, "--task-log names the file of tasks itself");
    return (!o->resume || read_log(&s->successes, o->task_log, err)) &&
           (!S_ISREG(file.st_mode) || check_file(s, options, err));
}

/* In a stream, a success on a later line may yet turn out to be that line's. */
static bool has_succeeded(struct task_source *s, struct task_line line)
{
    uint64_t id = s->successes.count ? task_id(line.text) : 0;

    return successes_match(&s->successes, id, line.number) ||
           successes_match_moved(&s->successes, id, s->is_counted ? UINT32_MAX : line.number);
}

enum task_result task_source_next(struct task_source *s, struct loop *loop, struct task_line *line,
                                  struct error *err)
{
    enum task_result got;

    while ((got = task_file_next(&s->file, line, err)) == TASK_FOUND && has_succeeded(s, *line))
        s->skipped++;
    if (got == TASK_NONE && !s->reading && !task_source_is_spent(s)) {
        s->reading = true;
        worker_run(loop, read_chunk, take_chunk, s);
    }
    return got;
}

bool task_source_is_spent(const struct task_source *s)
{
    return s->file.ended || s->failure.status;
}
