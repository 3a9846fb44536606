#include "wrapper/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"

enum { PMI_DESCRIPTOR = 3, CHUNK = 4096, CONTROL_D = 4 };

static _Noreturn void exec_on_terminal(const char *terminal, char *const *argv)
{
    struct error err;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();

    /* The first terminal that a session leader opens becomes its controlling terminal. */
    int fd = open(terminal, O_RDWR | O_CLOEXEC);
    if (fd >= 0 && dup2(fd, 0) >= 0 && dup2(fd, 1) >= 0 && dup2(fd, 2) >= 0)
        execvp(argv[0], argv);

    int error = errno;
    fail(&err, "cannot run the debugger %s: %s", argv[0], explain(error));
    err.status = error == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    _exit(error_print(&err));
}

/* Copies one read from the pseudo-terminal to stdout. Returns false if nothing was copied. */
static bool show_output(int master)
{
    char chunk[CHUNK];
    ssize_t count = read(master, chunk, sizeof chunk);

    return count > 0 && file_write_all(STDOUT_FILENO, (struct span){chunk, (size_t)count});
}

/* Copies stdin to the pseudo-terminal, and its output to stdout, until CHILD exits. Returns the
 * child's wait status. */
static int relay(int master, int exits, pid_t child)
{
    struct buf typed = {0};
    struct signalfd_siginfo signal;
    bool input_ended = false;
    int status;

    while (waitpid(child, &status, WNOHANG) != child) {
        struct pollfd fds[] = {{master, typed.len ? POLLIN | POLLOUT : POLLIN, 0},
                               {typed.len || input_ended ? -1 : STDIN_FILENO, POLLIN, 0},
                               {exits, POLLIN, 0}};

        poll(fds, LENGTH(fds), -1);
        if (fds[0].revents & POLLIN)
            show_output(master);
        if (fds[0].revents & POLLOUT)
            buf_write(&typed, master);
        if (fds[1].revents && (input_ended = buf_read(&typed, STDIN_FILENO, CHUNK) <= 0))
            buf_u8(&typed, CONTROL_D);
        if (fds[2].revents)
            /* SIGCHLD only wakes the loop for waitpid. */
            (void)!read(exits, &signal, sizeof signal);
    }
    while (show_output(master))
        continue;
    buf_fini(&typed);
    return status;
}

int terminal_run(char *const *argv)
{
    struct winsize size = {24, 80};
    struct error err;
    sigset_t child_exits;

    sigemptyset(&child_exits);
    sigaddset(&child_exits, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_exits, NULL);

    int master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    int exits = signalfd(-1, &child_exits, SFD_CLOEXEC);
    const char *name = master >= 0 && unlockpt(master) == 0 ? ptsname(master) : NULL;
    /* The slave end is kept open here too, so that the master never reports a hang-up. */
    bool opened = name && exits >= 0 && open(name, O_RDWR | O_NOCTTY | O_CLOEXEC) >= 0;

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    ioctl(master, TIOCSWINSZ, &size);

    pid_t child = opened ? process_fork(PMI_DESCRIPTOR) : -1;
    if (child == 0)
        exec_on_terminal(name, argv);
    if (child < 0) {
        fail(&err, "cannot give the debugger a terminal: %s", explain(errno));
        return error_print(&err);
    }

    int status = relay(master, exits, child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL + WTERMSIG(status);
}
