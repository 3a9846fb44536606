#include "base/sweep.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/loop.h"

enum { HIGHEST_PID = 4194304 };

static pid_t enabler;
static volatile pid_t *spared; /* in shared memory */
static bool spared_has_died;

void sweep_enable(pid_t *shared)
{
    enabler = getpid();
    spared = shared;
}

pid_t sweep_enabled_by(void)
{
    return enabler;
}

void sweep_spare(pid_t child)
{
    *spared = child;
    spared_has_died |= !child;
}

bool sweep_spared_has_died(void)
{
    siginfo_t info = {0};

    if (spared && *spared)
        waitid(P_PID, (id_t)*spared, &info, WEXITED | WNOHANG | WNOWAIT);
    return spared_has_died || info.si_pid;
}

static bool has_child(idtype_t kind, uint32_t pid)
{
    siginfo_t info;

    return waitid(kind, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool sweep_has_children(void)
{
    return has_child(P_ALL, 0);
}

/* Orphans are reparented to a subreaper's first thread, and __WNOTHREAD looks only at the calling
 * thread's children. Linux before 4.7 refuses that flag; the answer is then true. */
static bool has_orphan(idtype_t kind, pid_t pid)
{
    siginfo_t info;

    return waitid(kind, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0 ||
           errno != ECHILD;
}

bool sweep_may_have_orphans(void)
{
    return has_orphan(P_ALL, 0);
}

bool sweep_may_be_orphan(pid_t child)
{
    return has_orphan(P_PID, child);
}

void sweep_end_spared(void)
{
    pid_t pid = *spared;

    if (pid && has_child(P_PID, (uint32_t)pid) && kill(pid, SIGKILL) == 0)
        waitpid(pid, NULL, 0);
}

/* A child's pid cannot be reused until this process reaps the child, so the signal never hits an
 * unrelated process. */
static bool kill_if_ours(uint32_t pid, bool (*is_doomed)(const void *, pid_t), const void *ctx)
{
    return has_child(P_PID, pid) && !(spared && *spared == (pid_t)pid) &&
           (!is_doomed || is_doomed(ctx, (pid_t)pid)) && kill((pid_t)pid, SIGKILL) == 0;
}

/* False if /proc is missing, or shows another PID namespace. */
static bool proc_is_ours(void)
{
    char self[16];
    ssize_t length = readlink("/proc/self", self, sizeof self);
    uint32_t pid;

    return length > 0 && span_u32((struct span){self, (size_t)length}, HIGHEST_PID, &pid) &&
           (pid_t)pid == getpid();
}

/* Lists this process's children from /proc, where they appear by thread. Returns false if none is
 * listed, as on a kernel built without CONFIG_PROC_CHILDREN. */
static bool list_children(struct strv *pids)
{
    struct strv threads = {0};
    struct buf text = {0};

    file_list("/proc/self/task", &threads);
    for (size_t i = 0; i < threads.count; i++)
        strv_add_words(pids, file_read_at(&text, "/proc/self/task/%s/children", threads.v[i]));
    strv_fini(&threads);
    buf_fini(&text);
    return pids->count;
}

size_t sweep_some(bool (*is_doomed)(const void *ctx, pid_t child), const void *ctx)
{
    struct strv pids = {0};
    size_t count = 0;
    uint32_t pid;

    if (!has_child(P_ALL, 0))
        return 0;
    if (!proc_is_ours()) {
        for (pid = 1; pid <= HIGHEST_PID; pid++)
            count += kill_if_ours(pid, is_doomed, ctx);
        return count;
    }
    if (!list_children(&pids))
        file_list("/proc", &pids);
    for (size_t i = 0; i < pids.count; i++)
        count +=
            span_u32(span_of(pids.v[i]), HIGHEST_PID, &pid) && kill_if_ours(pid, is_doomed, ctx);
    strv_fini(&pids);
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
        if (sweep_some(NULL, NULL) == 0)
            return true;
        if (clock_us() > deadline)
            return false;
        sigtimedwait(&exits, NULL, &(struct timespec){.tv_sec = 1});
    }
}
