#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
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

/* Agents are marked with this limit on file locks. Linux has long ignored that limit, but passes
 * it on through fork, exec, setsid and a cleared environment, and lets us read it back. */
enum { AGENT_MARK = 0x6d757374 };

enum { HELPER_PATIENCE_MS = 10000, HELPER_OUTPUT_MAX = 1 << 20 };

static struct rlimit original_files;
static bool born_marked, has_yama;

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

    born_marked = process_is_marked(0);
    has_yama = prctl(PR_SET_PTRACER, 0) == 0;
    getrlimit(RLIMIT_NOFILE, &original_files);
    struct rlimit raised = {original_files.rlim_max, original_files.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
}

static void set_mark(rlim_t value)
{
    struct rlimit limit;

    getrlimit(RLIMIT_LOCKS, &limit);
    limit.rlim_cur = MIN(value, limit.rlim_max);
    setrlimit(RLIMIT_LOCKS, &limit);
}

bool process_is_marked(pid_t pid)
{
    struct rlimit limit;

    return prlimit(pid, RLIMIT_LOCKS, NULL, &limit) == 0 && limit.rlim_cur == AGENT_MARK;
}

/* This shares its parent's errno, so it makes no call that fails in the ordinary way. */
static bool prepare(const struct spawn *how, pid_t parent)
{
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        return false;
    if (how->kind == SPAWN_AGENT) {
        setsid();
        set_mark(AGENT_MARK);
    } else {
        /* Not a session: the scheduler may group by session, and yielding would then not work. */
        setpgid(0, 0);
        if (born_marked)
            set_mark(RLIM_INFINITY);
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

static pid_t outcome(const struct spawn_slot *c)
{
    if (!c->failed)
        return c->pid;
    waitpid(c->pid, NULL, 0);
    return -1;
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

/* Each child holds the pipe open until its exec or its death, and by then it has left our memory.
 */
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

bool process_capture(char *const *argv, char *const *envp, struct buf *out)
{
    char *path = path_find(argv[0], getenv("PATH"), NULL);
    int ends[2], input = process_empty_input();
    pid_t pid = -1;

    if (path && pipe2(ends, O_CLOEXEC) == 0) {
        pid = process_spawn(&(struct spawn){
            .path = path, .argv = argv, .envp = envp, .fds = {input, ends[1], ends[1], -1}});
        close(ends[1]);
        for (ssize_t count = 1; count > 0;) {
            bool spoke = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, HELPER_PATIENCE_MS) > 0;

            count = spoke && out->len < HELPER_OUTPUT_MAX ? buf_read(out, ends[0], 4096) : -1;
            if (count < 0 && pid > 0)
                kill(pid, SIGKILL);
        }
        close(ends[0]);
    }
    if (pid > 0)
        waitpid(pid, NULL, 0);
    close(input);
    free(path);
    return pid > 0;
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
