#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"

enum { HELPER_PATIENCE_MS = 10000, HELPER_DEATH_MS = 2000, HELPER_OUTPUT_MAX = 1 << 20 };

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

    struct rlimit files = before_exec_init();
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

void process_reserve_descriptors(void)
{
    enum { RESERVED = 4096 };
    int last = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, MIN(RESERVED, getdtablesize()) - 1);

    if (last >= 0)
        close(last);
}

static void describe_as_script(struct spawn_slot *slot)
{
    size_t count = 1;

    while (slot->how->argv[count])
        count++;
    free(slot->script_argv);
    slot->script_argv = xcalloc(count + 2, sizeof *slot->script_argv);
    slot->script_argv[0] = "sh";
    slot->script_argv[1] = (char *)slot->how->path;
    memcpy(slot->script_argv + 2, slot->how->argv + 1, count * sizeof *slot->script_argv);
}

static pid_t start_child(struct spawn_slot *slot, int flags)
{
    return clone(before_exec_run, slot->stack + sizeof slot->stack, CLONE_VM | SIGCHLD | flags,
                 slot);
}

void process_start(struct spawn_slot *slot, const struct spawn *how, bool must_wait)
{
    slot->how = how;
    slot->parent = getpid();
    slot->error = 0;
    describe_as_script(slot);
    slot->pid = start_child(slot, must_wait || how->hold ? CLONE_VFORK : 0);
    if (slot->pid < 0 && errno == EINVAL) /* qemu-user has only vfork's kind of shared memory */
        slot->pid = start_child(slot, CLONE_VFORK);
    if (slot->pid < 0) {
        slot->error = errno;
    } else if (how->hold && !slot->error) {
        waitpid(slot->pid, NULL, 0);
        ptrace(PTRACE_DETACH, slot->pid, NULL, (long)SIGSTOP);
    }
}

void spawn_slot_fini(struct spawn_slot *slot)
{
    free(slot->script_argv);
}

pid_t process_spawn(const struct spawn *how)
{
    struct spawn_slot slot = {0};

    process_start(&slot, how, true);
    spawn_slot_fini(&slot);
    errno = slot.error;
    return slot.error ? -1 : slot.pid;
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
    for (int fd = first, limit = getdtablesize(); fd <= last && fd < limit; fd++)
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
