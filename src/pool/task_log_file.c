#include "pool/task_log_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "console/report.h"

enum {
    CHUNK = 64 * 1024,
    LOG_LINE_MAX = 32 << 20, /* room to name every host */
    READER_POLL_MS = 20,
    READER_NOTICE_MS = 1000,
};

/* The lock lies far past any data, since SMB forbids others to read a locked range. */
#define LOCK_START ((off_t)1 << 48)
#define HOST_ATTRIBUTE "user.muster.host"

static bool cannot_write(const char *path, struct error *err)
{
    return fail(err, "cannot write the task log %s: %s", path, explain(errno));
}

bool task_log_may_take_over(const struct options *o)
{
    return o->join && o->restarts && !o->resume;
}

static bool read_log_lines(struct successes *s, int fd, const struct options *o, struct error *err)
{
    const char *path = o->task_log;
    struct buf text = {0};
    unsigned number = 0;
    bool valid = true;

    for (ssize_t count = 1; valid && count > 0;) {
        if ((count = buf_read(&text, fd, MAX(CHUNK, text.len))) < 0)
            valid = fail(err, "cannot read %s: %s", path, explain(errno));

        struct span rest = buf_span(&text);
        while (valid && (count ? span_has(rest, '\n') : rest.len > 0)) {
            number++;
            if (rest.ptr[0] == TASK_LOG_FRESH_START[0] && !o->resume)
                successes_fini(s);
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

static bool read_log(struct successes *s, const struct options *o, struct error *err)
{
    const char *path = o->task_log;
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail(err, "cannot read %s: %s", path, explain(errno));

    bool valid = read_log_lines(s, fd, o, err);
    close(fd);
    successes_sort(s);
    return valid;
}

static bool is_fifo(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISFIFO(file.st_mode);
}

/* A named pipe cannot be opened until it has a reader, which may be just starting. */
static int open_for_appending(const struct options *o, struct error *err)
{
    bool by_timeout = o->timeout_ms && (!o->launch_ms || o->timeout_ms < o->launch_ms);
    uint32_t patience_ms = by_timeout ? o->timeout_ms : o->launch_ms;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOCTTY | O_CLOEXEC, fd;

    if (is_fifo(o->task_log))
        flags |= O_NONBLOCK;
    for (uint64_t ms = 0; (fd = open(o->task_log, flags, 0666)) < 0; ms += READER_POLL_MS) {
        if (errno != ENXIO || !(flags & O_NONBLOCK)) {
            cannot_write(o->task_log, err);
            break;
        }
        if (patience_ms && ms >= patience_ms) {
            fail(err, "the task log %s is a named pipe, and got no reader within the %s of %g s",
                 o->task_log, by_timeout ? "--timeout" : "--launch-timeout", patience_ms / 1000.0);
            break;
        }
        if (ms == READER_NOTICE_MS)
            notice("waiting for a reader of the task log %s, which is a named pipe", o->task_log);
        poll(NULL, 0, READER_POLL_MS);
    }
    return fd;
}

/* The lock dies with its process. The length of the locked range encodes the holder's pid, which
 * the kernel does not report for this kind of lock or across NFS. */
static bool lock(int fd, const char *path, struct error *err)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = LOCK_START, .l_len = getpid()};
    char host[HOST_NAME_MAX + 1] = "";

    if (fcntl(fd, F_OFD_SETLK, &range) == 0)
        return true;
    if (errno != EAGAIN && errno != EACCES) {
        notice("cannot lock the task log %s (%s), so a second run with it would go unnoticed", path,
               explain(errno));
        return true;
    }
    fgetxattr(fd, HOST_ATTRIBUTE, host, sizeof host - 1);
    if (fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK &&
        range.l_start == LOCK_START)
        fail(err, "the task log %s is in use by another muster, pid %lld%s%s", path,
             (long long)range.l_len, *host ? " on " : "", host);
    else
        fail(err, "the task log %s is in use by another run", path);
    return hint(err, "wait for that run or end it, or give this one a log of its own");
}

/* For the message of a run that finds the log locked. Not every file system can keep this. */
static void note_host(int fd)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    fsetxattr(fd, HOST_ATTRIBUTE, host, strlen(host), 0);
}

static bool end_torn_line(int fd, const char *path, struct error *err)
{
    int reading = open(path, O_RDONLY | O_CLOEXEC);
    struct stat file = {0};
    char last = '\n';

    if (fstat(fd, &file) == 0 && file.st_size && pread(reading, &last, 1, file.st_size - 1) != 1)
        last = '\0';
    if (reading >= 0)
        close(reading);
    return last == '\n' || file_write_all(fd, SPAN("\n")) || cannot_write(path, err);
}

static bool check_readable(const struct options *o, struct error *err)
{
    return !o->resume || !is_fifo(o->task_log) ||
           fail(err, "--resume cannot read back the task log %s, which is a pipe", o->task_log);
}

bool task_log_read(const struct options *o, struct successes *successes, struct error *err)
{
    struct stat file;
    bool is_empty = stat(o->task_log, &file) < 0 ? errno == ENOENT : !S_ISREG(file.st_mode);

    return check_readable(o, err) && (is_empty || read_log(successes, o, err));
}

int task_log_open(const struct options *o, struct successes *successes, struct error *err)
{
    const char *path = o->task_log;
    int stream = report_stream(path); /* opened anew, it would have an offset of its own */
    struct stat file;

    if (!check_readable(o, err))
        return -1;

    int fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open_for_appending(o, err);
    if (fd < 0 && stream >= 0)
        cannot_write(path, err);
    if (fd < 0 || (fstat(fd, &file) == 0 && !S_ISREG(file.st_mode)))
        return fd;
    /* A lock on our stdout would last as long as any process that shares it. */
    if ((stream < 0 && !lock(fd, path, err)) ||
        ((o->resume || task_log_may_take_over(o)) && !read_log(successes, o, err)) ||
        !end_torn_line(fd, path, err)) {
        close(fd);
        return -1;
    }
    if (stream < 0)
        note_host(fd);
    return fd;
}
