#include "base/sweep.h"

#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/loop.h"
#include "base/process.h"

enum { HIGHEST_PID = 4194304 };

static bool has_child(idtype_t kind, uint32_t pid)
{
    siginfo_t info;

    return waitid(kind, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* A child's number cannot be reused before we reap it, so this never hits a stranger. */
static bool kill_if_ours(uint32_t pid)
{
    return has_child(P_PID, pid) && !process_is_marked((pid_t)pid) &&
           kill((pid_t)pid, SIGKILL) == 0;
}

/* NULL if /proc is missing, or shows another PID namespace. */
static DIR *open_proc(void)
{
    char self[16];
    ssize_t length = readlink("/proc/self", self, sizeof self);
    uint32_t pid;

    if (length <= 0 || !span_u32((struct span){self, (size_t)length}, HIGHEST_PID, &pid))
        return NULL;
    return (pid_t)pid == getpid() ? opendir("/proc") : NULL;
}

size_t sweep_once(void)
{
    size_t count = 0;
    uint32_t pid;

    if (!has_child(P_ALL, 0))
        return 0;

    DIR *proc = open_proc();
    if (!proc) {
        for (pid = 1; pid <= HIGHEST_PID; pid++)
            count += kill_if_ours(pid);
        return count;
    }
    for (struct dirent *entry; (entry = readdir(proc));)
        count += span_u32(span_of(entry->d_name), HIGHEST_PID, &pid) && kill_if_ours(pid);
    closedir(proc);
    return count;
}

bool sweep_all(void)
{
    uint64_t deadline = clock_us() + (uint64_t)SWEEP_PATIENCE_MS * 1000;
    sigset_t exits;

    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    sigprocmask(SIG_BLOCK, &exits, NULL);
    for (;;) {
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        if (sweep_once() == 0)
            return true;
        if (clock_us() > deadline)
            return false;
        sigtimedwait(&exits, NULL, &(struct timespec){.tv_sec = 1});
    }
}
