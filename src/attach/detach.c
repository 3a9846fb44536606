#include "attach/detach.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/status.h"
#include "status/client.h"

#define END_LINE "muster: the job has ended with status "

enum { TAIL_MAX = 16 * 1024, LONGEST_PAUSE_MS = 250 };

static bool is_detached;

/* Pids come round again, so the name of a later job's file has a SERIAL above 1. */
static char *file_name(const char *pid, unsigned serial)
{
    return serial > 1 ? xformat("muster-%s.%u.out", pid, serial) : xformat("muster-%s.out", pid);
}

/* The serial of the last file that exists for PID, or 0. */
static unsigned last_serial(const char *pid)
{
    for (unsigned serial = 1;; serial++) {
        char *name = file_name(pid, serial);
        bool exists = lstat(name, &(struct stat){0}) == 0;

        free(name);
        if (!exists)
            return serial - 1;
    }
}

/* Reads up to TAIL_MAX bytes from OFFSET, in place of what OUT holds. */
static struct span read_at(int fd, off_t offset, struct buf *out)
{
    buf_clear(out);

    ssize_t count = pread(fd, buf_reserve(out, TAIL_MAX), TAIL_MAX, offset);
    out->len = (size_t)MAX(count, 0);
    return buf_span(out);
}

/* Makes the file, sends its name to the waiting process, and leaves the terminal. */
static void become_launcher(int to_waiter)
{
    char *pid = xformat("%d", getpid()), *name = file_name(pid, last_serial(pid) + 1);
    int fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600), idle[2];
    struct error err;

    if (fd < 0) {
        fail(&err, "--detach: cannot make %s for the job's output: %s", name, explain(errno));
        _exit(error_print(&err));
    }
    setsid();
    /* A rank that would have read the terminal waits for --attach --stdin. The write end stays
     * open. */
    if (isatty(STDIN_FILENO) && pipe2(idle, O_CLOEXEC) == 0) {
        dup2(idle[0], STDIN_FILENO);
        close(idle[0]);
    }
    dup2(fd, STDOUT_FILENO);
    dup2(fd, STDERR_FILENO);
    close(fd);
    send(to_waiter, name, strlen(name), MSG_NOSIGNAL);
    close(to_waiter);
    free(pid);
    free(name);
    is_detached = true;
}

/* Returns the launcher's exit status, or 0 once its ranks have started. Until then the signals that
 * would end this process end the launch, except for the SIGHUP of a terminal that has closed. */
static int await_start(pid_t launcher, const sigset_t *signals)
{
    for (long ms = 4;; ms = MIN(ms * 3 / 2, LONGEST_PAUSE_MS)) {
        int number = sigtimedwait(signals, NULL, &(struct timespec){.tv_nsec = ms * 1000000});
        int status;

        if (waitpid(launcher, &status, WNOHANG) == launcher)
            return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);
        if (number > 0 && number != SIGCHLD)
            kill(launcher, number);
        else if (status_has_started(launcher))
            return 0;
    }
}

/* Shows all that a failed launch wrote, and then removes its file. */
static void show_failure(int fd, const char *name)
{
    struct buf text = {0};

    for (off_t offset = 0; read_at(fd, offset, &text).len; offset += (off_t)text.len)
        if (!file_write_all(STDERR_FILENO, buf_span(&text)))
            return;
    if (fd >= 0)
        unlink(name);
}

static void show_warnings(int fd)
{
    struct buf text = {0};

    for (struct span rest = read_at(fd, 0, &text);
         span_among(rest, "muster:*") && span_has(rest, '\n');) {
        struct span line = span_cut(&rest, '\n');

        if (!span_has_text(line, END_LINE))
            dprintf(STDERR_FILENO, "%.*s\n", SPAN_ARG(line));
    }
}

static _Noreturn void wait_and_report(pid_t launcher, int from_launcher, const sigset_t *signals)
{
    struct buf name = {0};

    buf_read(&name, from_launcher, 64);

    int fd = open(buf_string(&name), O_RDONLY | O_CLOEXEC);
    int status = await_start(launcher, signals);
    if (status) {
        show_failure(fd, buf_string(&name));
        _exit(status);
    }
    show_warnings(fd);
    notice("the job writes to %s; `muster --attach --job %d` follows it", buf_string(&name),
           launcher);
    dprintf(STDOUT_FILENO, "%d\n", launcher);
    _exit(0);
}

void detach(void (*restart_threads)(void))
{
    sigset_t signals, before;
    struct error err;
    int ends[2];

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, &before);
    signal(SIGCHLD, SIG_DFL);

    /* Not process_fork: a file that the user named may be an inherited descriptor, as with <(...).
     */
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid < 0) {
        fail(&err, "cannot detach: %s", explain(errno));
        _exit(error_print(&err));
    }
    close(ends[pid ? 1 : 0]);
    if (pid)
        wait_and_report(pid, ends[0], &signals);
    restart_threads();
    become_launcher(ends[1]);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

int detach_record_end(int status)
{
    char last = '\n';

    if (!is_detached)
        return status;
    (void)!pread(STDERR_FILENO, &last, 1, lseek(STDERR_FILENO, 0, SEEK_END) - 1);
    dprintf(STDERR_FILENO, "%s" END_LINE "%d\n", last == '\n' ? "" : "\n", status);
    return status;
}

/* Returns the status that TAIL's last line gives, and removes that line; or returns -1. */
static int cut_end_line(struct span *tail)
{
    const char *newline = tail->len ? memrchr(tail->ptr, '\n', tail->len - 1) : NULL;
    size_t before = newline ? (size_t)(newline + 1 - tail->ptr) : 0;
    struct span line = {tail->ptr + before, tail->len - before};
    uint32_t status;

    if (!span_skip(&line, END_LINE) || !span_u32(span_trim(line), UINT8_MAX, &status))
        return -1;
    tail->len = before;
    return (int)status;
}

bool detach_show_outcome(const char *job, int *status)
{
    unsigned serial = last_serial(job);
    char *name = serial ? file_name(job, serial) : xstrdup(job);
    int fd = strstr(name, ".out") ? open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    struct buf text = {0};
    struct stat file;
    struct error err;

    if (fd < 0 || fstat(fd, &file) < 0 || file.st_uid != geteuid()) {
        free(name);
        return false;
    }

    struct span tail = read_at(fd, MAX(file.st_size - TAIL_MAX, 0), &text);
    if (file.st_size > TAIL_MAX)
        span_cut(&tail, '\n');
    *status = cut_end_line(&tail);
    file_write_all(STDOUT_FILENO, tail);
    if (*status >= 0) {
        notice("the job has ended with status %d; all its output is in %s", *status, name);
    } else {
        fail(&err,
             "%s has no record of the job's end: its launcher was killed, or runs on another host",
             name);
        *status = error_print(&err);
    }
    close(fd);
    buf_fini(&text);
    free(name);
    return true;
}
