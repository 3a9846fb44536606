#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum { HELPER_PATIENCE_MS = 10000, HELPER_DEATH_MS = 2000, HELPER_OUTPUT_MAX = 1 << 20 };

static struct rlimit original_files;
static bool has_yama;

int process_empty_input(void)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    close(ends[1]);
    return ends[0];
}

void process_init(void)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            process_empty_input(); /* takes the lowest free number */

    has_yama = prctl(PR_SET_PTRACER, 0) == 0;
    getrlimit(RLIMIT_NOFILE, &original_files);
    struct rlimit raised = {original_files.rlim_max, original_files.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
}

void process_reserve_descriptors(void)
{
    enum { RESERVED = 4096 };
    int last = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, MIN(RESERVED, getdtablesize()) - 1);

    if (last >= 0)
        close(last);
}

/* Runs in the child, which shares the parent thread's memory and errno until exec. So it makes no
 * call that is expected to fail: the parent would take that errno for the cause of a failure. */
static bool prepare(const struct spawn *how, pid_t parent)
{
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return false;
    if (how->kind == SPAWN_AGENT) {
        setsid();
    } else if (how->kind == SPAWN_RANK) {
        /* A group, not a session: the kernel may schedule each session apart, and a rank could then
         * not yield its CPU to a peer. */
        setpgid(0, 0);
        if (has_yama)
            prctl(PR_SET_PTRACER, parent); /* lets --stacks look */
    }

    for (int fd = 0; fd < 4; fd++)
        if (how->fds[fd] >= 0 &&
            (how->fds[fd] == fd ? fcntl(fd, F_SETFD, 0) : dup2(how->fds[fd], fd)) < 0)
            return false;
    if (how->directory && chdir(how->directory) < 0)
        return false;
    if (how->cpus && sched_setaffinity(0, how->cpus_size, how->cpus) < 0)
        return false;
    if (original_files.rlim_cur != original_files.rlim_max)
        prlimit(0, RLIMIT_NOFILE, &original_files, NULL);
    if (how->limits)
        limits_apply(how->limits);
    if (how->ignore_sigpipe)
        signal(SIGPIPE, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    return !how->hold || ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0;
}

static int become(void *ctx)
{
    struct spawn_slot *c = ctx;

    if (prepare(c->how, c->parent))
        execve(c->how->path, c->how->argv, c->how->envp);
    c->failed = true;
    _exit(127);
}

static void start_child(struct spawn_slot *c, const struct spawn *how, int flags)
{
    c->how = how;
    c->parent = getpid();
    c->failed = false;
    c->pid = clone(become, c->stack + sizeof c->stack, CLONE_VM | SIGCHLD | flags, c);
}

/* A child that failed is left for the loop to reap, since this may run on another thread. */
static pid_t outcome(const struct spawn_slot *c)
{
    return c->failed ? -1 : c->pid;
}

pid_t process_spawn(const struct spawn *how)
{
    struct spawn_slot slot;

    start_child(&slot, how, CLONE_VFORK);

    pid_t pid = outcome(&slot); /* a failed child has left the cause in errno */
    if (pid >= 0 && how->hold) {
        waitpid(pid, NULL, 0);
        ptrace(PTRACE_DETACH, pid, NULL, (long)SIGSTOP);
    }
    return pid;
}

/* Each child holds the pipe open until it execs or dies. So when the pipe ends, no child is using
 * the parent's memory any more. */
bool spawn_batch_open(struct spawn_batch *b)
{
    b->count = 0;
    return pipe2(b->ends, O_CLOEXEC) == 0;
}

void spawn_batch_add(struct spawn_batch *b, const struct spawn *how)
{
    start_child(&b->slots[b->count++], how, 0);
}

void spawn_batch_close(struct spawn_batch *b, pid_t *pids)
{
    close(b->ends[1]);
    while (read(b->ends[0], &(char){0}, 1) != 0)
        continue;
    close(b->ends[0]);
    for (size_t i = 0; i < b->count; i++)
        pids[i] = outcome(&b->slots[i]);
}

struct capture {
    struct spawn how;
    struct buf *out;
    int ends[2]; /* of the pipe that the helper prints to */
    bool started;
};

static void *capture(void *ctx)
{
    struct capture *c = ctx;

    c->how.fds[1] = c->how.fds[2] = c->ends[1];
    c->started = process_spawn(&c->how) > 0;
    close(c->ends[1]);
    while (c->out->len < HELPER_OUTPUT_MAX &&
           poll(&(struct pollfd){.fd = c->ends[0], .events = POLLIN}, 1, HELPER_PATIENCE_MS) > 0 &&
           buf_read(c->out, c->ends[0], 4096) > 0)
        continue;
    return NULL;
}

/* The loop may reap the helper at any moment, so its pid is never used. Instead a short-lived
 * thread starts the helper, and PR_SET_PDEATHSIG kills the helper when that thread ends. */
bool process_capture(char *const *argv, char *const *envp, struct buf *out)
{
    char *path = path_find(argv[0], getenv("PATH"), NULL);
    int input = process_empty_input();
    struct capture c = {
        .how = {.path = path, .argv = argv, .envp = envp, .fds = {input, -1, -1, -1}}, .out = out};
    pthread_t thread;

    if (path && pipe2(c.ends, O_CLOEXEC) == 0) {
        if (pthread_create(&thread, NULL, capture, &c) == 0)
            pthread_join(thread, NULL);
        else
            close(c.ends[1]);
        poll(&(struct pollfd){.fd = c.ends[0]}, 1,
             HELPER_DEATH_MS); /* until the helper's death closes the pipe */
        close(c.ends[0]);
    }
    close(input);
    free(path);
    return c.started;
}

static void close_from_to(int first, int last)
{
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0)
        return;
    for (int fd = first; fd <= last && (rlim_t)fd < original_files.rlim_max; fd++)
        close(fd); /* before Linux 5.9 */
}

pid_t process_fork(int keep)
{
    pid_t pid = fork();

    if (pid == 0) {
        close_from_to(3, keep - 1);
        close_from_to(MAX(keep + 1, 3), 1 << 30);
    }
    return pid;
}
