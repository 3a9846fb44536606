/* The child runs in its parent's memory, beside the thread that started it, and shares that
 * thread's errno. So nothing here may call the C library. */
#include "base/before_exec.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { CANNOT_RUN = 127, KERNEL_SIGSET_BYTES = 8 };

static struct rlimit original_files;
static bool has_yama;

struct rlimit before_exec_init(void)
{
    has_yama = prctl(PR_SET_PTRACER, 0) == 0;
    getrlimit(RLIMIT_NOFILE, &original_files);
    return original_files;
}

/* A system call that returns its errno, negated. */
static long system_call(long number, long a, long b, long c, long d)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = d;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d;

    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#endif
}

#define PADDED_CALL(number, a, b, c, d, ...)                                                       \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d))
#define CALL(...) PADDED_CALL(__VA_ARGS__, 0, 0, 0, 0, 0)

static void leave_group(enum spawn_kind kind, pid_t parent)
{
    if (kind == SPAWN_AGENT) {
        CALL(SYS_setsid);
    } else if (kind == SPAWN_RANK) {
        /* A group, not a session: the kernel may schedule each session apart, and a rank could then
         * not yield its CPU to a peer. */
        CALL(SYS_setpgid, 0, 0);
        if (has_yama)
            CALL(SYS_prctl, PR_SET_PTRACER, parent); /* lets --stacks look */
    }
}

static long place_descriptors(const int fds[4])
{
    long result = 0;

    for (int fd = 0; fd < 4 && result >= 0; fd++)
        if (fds[fd] >= 0)
            result = fds[fd] == fd ? CALL(SYS_fcntl, fd, F_SETFD, 0) : CALL(SYS_dup3, fds[fd], fd);
    return result;
}

void before_exec_apply_limits(const struct process_limits *wanted)
{
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        struct rlimit limit = {0};

        if (wanted->soft[i] == 0 || CALL(SYS_prlimit64, 0, limit_resources[i], NULL, &limit) < 0 ||
            limit.rlim_cur >= wanted->soft[i])
            continue;
        limit.rlim_cur = MIN(wanted->soft[i], limit.rlim_max);
        CALL(SYS_prlimit64, 0, limit_resources[i], &limit, NULL);
    }
    CALL(SYS_umask, wanted->umask);
}

static void set_signals(bool ignore_sigpipe)
{
    static const struct {
        void (*handler)(int);
        uint64_t flags, restorer, mask;
    } ignore = {SIG_IGN}; /* the kernel's struct sigaction */
    static const uint64_t none;

    if (ignore_sigpipe)
        CALL(SYS_rt_sigaction, SIGPIPE, &ignore, NULL, KERNEL_SIGSET_BYTES);
    CALL(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, KERNEL_SIGSET_BYTES);
}

/* Returns a negated errno if it fails. */
static long prepare(const struct spawn *how, pid_t parent)
{
    CALL(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    if (CALL(SYS_getppid) != parent)
        return -ESRCH;
    leave_group(how->kind, parent);

    long result = place_descriptors(how->fds);
    if (result >= 0 && how->directory)
        result = CALL(SYS_chdir, how->directory);
    if (result >= 0 && how->cpus)
        result = CALL(SYS_sched_setaffinity, 0, how->cpus_size, how->cpus);
    if (result < 0)
        return result;
    if (original_files.rlim_cur != original_files.rlim_max)
        CALL(SYS_prlimit64, 0, RLIMIT_NOFILE, &original_files, NULL);
    if (how->limits)
        before_exec_apply_limits(how->limits);
    set_signals(how->ignore_sigpipe);
    return how->hold ? CALL(SYS_ptrace, PTRACE_TRACEME) : 0;
}

static bool is_elf(const char *path)
{
    char start[4] = {0};

    CALL(SYS_read, CALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), start, sizeof start);
    return start[0] == '\x7f' && start[1] == 'E' && start[2] == 'L' && start[3] == 'F';
}

int before_exec_run(void *slot)
{
    struct spawn_slot *s = slot;
    const struct spawn *how = s->how;
    long result = prepare(how, s->parent);

    if (result >= 0)
        result = CALL(SYS_execve, how->path, how->argv, how->envp);
    /* A script with no #! line goes to sh, as it would from a shell or through execvp. */
    if (result == -ENOEXEC && !is_elf(how->path))
        result = CALL(SYS_execve, "/bin/sh", s->script_argv, how->envp);
    s->error = (int)-result;
    return CANNOT_RUN;
}
