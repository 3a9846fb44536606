#include "daemon/guard.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/spawn.h"
#include "base/stall.h"
#include "base/sweep.h"

enum {
    STOPPED_TICKS = 8,
    /* With --host-timeout 0 the launcher never gives up a host. The guard then continues a stopped
     * daemon instead of killing it, because only the daemon can learn that the job is over. */
    CONTINUE_AFTER_MS = 6000,
};

/* Passes signals on to the daemon, and returns its wait status. The time for which the daemon stays
 * stopped is counted in ticks. A batch system may stop the guard too, and the tick that such a stop
 * interrupts does not count. */
static int watch_over(pid_t daemon, const struct host_files *files, const sigset_t *signals)
{
    bool stopped = false;
    unsigned ticks = 0;

    for (;;) {
        uint32_t ms = (files->host_ms ? files->host_ms : CONTINUE_AFTER_MS) / STOPPED_TICKS;
        struct timespec tick = {ms / 1000, ms % 1000 * 1000000L};
        siginfo_t info;
        int number = sigtimedwait(signals, &info, stopped && ms ? &tick : NULL), status;

        /* After one and a half host timeouts, the daemon's parent in the tree has given it up. */
        if (number < 0 && errno == EAGAIN && ++ticks == STOPPED_TICKS + STOPPED_TICKS / 2)
            kill(daemon, files->host_ms ? SIGKILL : SIGCONT);
        if (signal_asks_to_end(number) || signal_is_for_ranks(number))
            signal_relay(daemon, number, info.si_pid);
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
            if (pid != daemon)
                continue;
            if (WIFEXITED(status) || WIFSIGNALED(status))
                return status;
            stopped = WIFSTOPPED(status);
            ticks = 0;
        }
    }
}

static _Noreturn void fail_to_start(void)
{
    struct error err;

    fail(&err, "cannot start musterd: %s", explain(errno));
    _exit(error_print(&err));
}

static void block_signals(sigset_t *signals)
{
    sigfillset(signals);
    sigprocmask(SIG_SETMASK, signals, NULL);
    signal(SIGCHLD, SIG_DFL);
}

bool guard_leave_children(void)
{
    sigset_t signals;
    int status;

    if (!sweep_has_children())
        return false;
    block_signals(&signals);

    pid_t guard = process_fork(-1);
    if (guard == 0)
        return true;
    if (guard < 0)
        fail_to_start();
    prctl(PR_SET_PDEATHSIG, 0);
    prctl(PR_SET_NAME, "muster-wait");
    while (waitpid(guard, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&signals, NULL);

        if (number == SIGTERM || number == SIGINT || number == SIGHUP)
            kill(guard, number);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_MUSTER);
}

/* Asks for SIGTERM when PARENT dies. The kernel sends none if PARENT is dead already, so check. */
static void follow(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, parent ? SIGTERM : 0);
    if (parent && getppid() != parent)
        kill(getpid(), SIGTERM);
}

static uint32_t cleanup_patience_ms(void)
{
    return CLEANUP_PATIENCE_MS;
}

static void abandon_cleanup(const char *path, uint32_t patience_ms)
{
    notice("on this host, cannot remove %s: its file system does not answer", path);
    sweep_end_spared();
    _exit(STATUS_MUSTER);
}

struct host_files *guard_start(int link_fd, pid_t parent)
{
    pid_t guard = getpid();
    struct host_files *files = host_files_new();
    sigset_t signals;

    if (!files)
        fail_to_start();
    sweep_enable(&files->spared);
    block_signals(&signals);
    setsid();
    /* An agent may have exec'd this process with a parent-death signal set. This replaces it. */
    follow(parent);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "muster-guard");

    pid_t daemon = process_fork(link_fd);
    if (daemon == 0) {
        setpgid(0, 0); /* Grid Engine kills a task's group; the guard or the daemon must survive */
        prctl(PR_SET_NAME, "musterd");
        prctl(PR_SET_CHILD_SUBREAPER, 1);
        follow(guard);
        tmpdirs_claim(&files->dirs);
        return files;
    }
    if (daemon < 0)
        fail_to_start();
    if (link_fd >= 0)
        close(link_fd);

    /* A blocked SIGCONT still continues the guard. Waiting for it would only restart a tick. */
    sigdelset(&signals, SIGCONT);

    int status = watch_over(daemon, files, &signals);
    if (status != 0) {
        sweep_all();
        stall_watch_start(cleanup_patience_ms, abandon_cleanup);
        host_files_remove(files);
    }
    sweep_end_spared();
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_MUSTER);
}
