#include "pool/task_source.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/tmpdir.h"
#include "base/worker.h"

enum { CHUNK = 64 * 1024, COPY_IN_MEMORY_MAX = 256 * 1024 };

static bool cannot_read(const char *name, int error, struct error *err)
{
    return fail(err, "cannot read %s: %s", name, explain(error));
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
        successes_note_line(&s->successes, task_id(line.text), line.number);
    return options;
}

/* The temporary file has no name, so nothing is left behind however muster ends. */
static int open_temporary_file(void)
{
    const char *places[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", SHARED_MEMORY};
    int fd = -1;

    for (size_t i = 0; fd < 0 && i < LENGTH(places); i++) {
        if (!places[i] || !*places[i])
            continue;

        char *path = xformat("%s/" TMPDIR_PREFIX "tasks.XXXXXX", places[i]);
        if ((fd = mkostemp(path, O_CLOEXEC)) >= 0)
            unlink(path);
        free(path);
    }
    return fd;
}

/* The bytes that have been checked, which are the ones that run. */
struct copy {
    struct buf bytes;
    int fd; /* -1 until they have outgrown BYTES */
};

static bool copy_chunk(const struct task_source *s, struct copy *copy, struct error *err)
{
    buf_add(&copy->bytes, buf_span(&s->chunk));
    if (copy->fd < 0 && copy->bytes.len <= COPY_IN_MEMORY_MAX)
        return true;
    if ((copy->fd < 0 && (copy->fd = open_temporary_file()) < 0) ||
        !file_write_all(copy->fd, buf_span(&copy->bytes))) {
        fail(err, "cannot keep a temporary copy of %s: %s", s->name, explain(errno));
        return hint(err, "set TMPDIR to a directory with room for it");
    }
    buf_clear(&copy->bytes);
    return true;
}

static bool check_and_copy(struct task_source *s, struct task_options_cache *cache,
                           struct copy *copy, struct error *err)
{
    struct task_line line;

    while (!s->file.ended) {
        read_chunk(s);
        take_chunk(s);
        if (s->error)
            return cannot_read(s->name, s->error, err);
        for (enum task_result got; (got = task_file_next(&s->file, &line, err));)
            if (got == TASK_BAD || !check_line(s, cache, line, err))
                return fail_at(err, "%s:%u: ", s->name, line.number);
        if (!copy_chunk(s, copy, err))
            return false;
    }
    return true;
}

static bool is_unchanged(const struct task_source *s, const struct stat *before, struct error *err)
{
    struct stat now;

    if (fstat(s->fd, &now) < 0)
        return cannot_read(s->name, errno, err);
    if (now.st_size == before->st_size && now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == before->st_mtim.tv_nsec)
        return true;
    fail(err, "%s changed while it was being read", s->name);
    return hint(err, "to run tasks while a program writes them, pipe them to `--tasks -`");
}

/* From then on the tasks come from the copy, so the user may rewrite the file. */
static bool check_file(struct task_source *s, struct task_options_cache *cache,
                       const struct stat *before, struct error *err)
{
    struct copy copy = {.fd = -1};
    bool valid = check_and_copy(s, cache, &copy, err) && is_unchanged(s, before, err);

    if (s->fd != STDIN_FILENO)
        close(s->fd);
    s->fd = copy.fd;
    s->is_counted = true;
    buf_fini(&s->file.bytes);
    s->file = (struct task_file){.bytes = copy.bytes, .ended = copy.fd < 0};
    return valid &&
           (copy.fd < 0 || lseek(copy.fd, 0, SEEK_SET) == 0 || cannot_read(s->name, errno, err));
}

bool task_source_check(struct task_source *s, struct task_options_cache *options, struct error *err)
{
    struct stat file;

    if (fstat(s->fd, &file) < 0)
        return cannot_read(s->name, errno, err);
    if (S_ISREG(file.st_mode) && !check_file(s, options, &file, err))
        return false;
    successes_settle(&s->successes);
    task_numbers_init(&s->numbers, &s->successes, s->is_counted);
    return true;
}

bool task_source_open(struct task_source *s, const struct options *o, struct error *err)
{
    bool is_stdin = strcmp(o->tasks, "-") == 0;
    struct stat file, log;

    *s = (struct task_source){.name = is_stdin ? "stdin" : o->tasks};
    s->fd = is_stdin ? STDIN_FILENO : open(o->tasks, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (s->fd < 0 || fstat(s->fd, &file) < 0)
        return cannot_read(s->name, errno, err);
    if (S_ISDIR(file.st_mode))
        return cannot_read(s->name, EISDIR, err);
    if (S_ISREG(file.st_mode) && o->task_log && stat(o->task_log, &log) == 0 &&
        log.st_dev == file.st_dev && log.st_ino == file.st_ino)
        return fail(err, "--task-log names the file of tasks itself");
    return true;
}

/* In a stream, a success that was logged for a later line cannot be used yet: that line may still
 * come. */
bool task_source_has_succeeded(struct task_source *s, struct task_line line)
{
    uint64_t id = s->successes.count ? task_id(line.text) : 0;

    if (successes_has_failed(&s->successes, id, line.number))
        return false;
    return successes_match(&s->successes, id, line.number) ||
           successes_match_moved(&s->successes, id, s->is_counted ? UINT32_MAX : line.number);
}

enum task_result task_source_next(struct task_source *s, struct loop *loop, struct task_line *line,
                                  struct error *err)
{
    enum task_result got;

    while ((got = task_file_next(&s->file, line, err)) == TASK_FOUND &&
           task_source_has_succeeded(s, *line))
        s->skipped++;
    if (got == TASK_NONE && s->file.skipped > TEXT_FILE_MAX && !s->failure.status)
        fail(&s->failure, "%s:%u: the line has no end within %d MiB, so the rest is not read",
             s->name, s->file.lines, TEXT_FILE_MAX >> 20);
    if (got == TASK_NONE && !s->reading && !task_source_is_spent(s)) {
        s->reading = true;
        worker_run(loop, read_chunk, take_chunk, s);
    }
    return got;
}

enum task_result task_source_read(struct task_source *s, struct task_line *line, struct error *err)
{
    enum task_result got;

    while ((got = task_file_next(&s->file, line, err)) == TASK_NONE && !task_source_is_spent(s)) {
        read_chunk(s);
        take_chunk(s);
    }
    return got;
}

void task_source_forget_log(struct task_source *s)
{
    successes_fini(&s->successes);
    task_numbers_fini(&s->numbers);
    task_numbers_init(&s->numbers, &s->successes, s->is_counted);
}

bool task_source_is_spent(const struct task_source *s)
{
    return s->file.ended || s->failure.status;
}
