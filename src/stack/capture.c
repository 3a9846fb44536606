#include "stack/capture.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

/* A thread stops once it is given a CPU, which on a crowded host can take a while. */
enum { STOP_PATIENCE_US = 1000000, POLL_MAX_US = 500 };

/* The line is "running", or "CALL ARGUMENTS... SP PC". */
bool capture_sleeping(pid_t pid, pid_t tid, long *call, stack_copier *copy, void *ctx)
{
    struct registers registers = {.known = REGISTER_BIT(REGISTER_SP)};
    struct buf before = {0}, after = {0};
    char *rest;

    file_read_at(&before, "/proc/%d/task/%d/syscall", pid, tid);
    *call = strtol(buf_string(&before), &rest, 10);
    while (*rest == ' ') {
        registers.values[REGISTER_SP] = registers.pc;
        registers.pc = strtoull(rest + 1, &rest, 16);
    }

    bool slept = registers.pc;
    if (slept) {
        copy(ctx, &registers);
        slept = span_equal(span_trim(buf_span(&before)),
                           file_read_at(&after, "/proc/%d/task/%d/syscall", pid, tid));
    }
    *call = slept ? *call : -1;
    buf_fini(&before);
    buf_fini(&after);
    return slept;
}

#if defined(__x86_64__)
static struct registers convert(const struct user_regs_struct *r)
{
    return (struct registers){.pc = r->rip,
                              .values = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp,
                                         r->rsp, r->r8, r->r9, r->r10, r->r11, r->r12, r->r13,
                                         r->r14, r->r15},
                              .known = REGISTER_BIT(REGISTER_RETURN) - 1};
}

/* Linux restarts most system calls after a stop, but fails epoll_wait and a few others with EINTR.
 * This asks for a restart of those too, unless a signal handler runs. close must never be repeated.
 */
static void hide_interruption(pid_t tid, struct user_regs_struct *r)
{
    enum { ERESTARTNOHAND = 514 };

    if ((long)r->orig_rax >= 0 && r->orig_rax != SYS_close && (long)r->rax == -EINTR) {
        r->rax = (unsigned long)-ERESTARTNOHAND;
        ptrace(PTRACE_SETREGS, tid, NULL, r);
    }
}
#else
static struct registers convert(const struct user_regs_struct *r)
{
    struct registers out = {
        .pc = r->pc, .values[REGISTER_SP] = r->sp, .known = REGISTER_BIT(REGISTER_COUNT) - 1};

    memcpy(out.values, r->regs, sizeof r->regs);
    return out;
}

/* The result has overwritten the call's first argument, so the call cannot be repeated. */
static void hide_interruption(pid_t tid, struct user_regs_struct *r)
{
}
#endif

struct capture {
    pid_t tid;
    stack_copier *copy;
    void *ctx;
    int error;
};

/* The loop's wait4 may take the report of the stop, so poll with a request that needs a stopped
 * thread. */
static bool await_stop(pid_t tid, struct user_regs_struct *registers)
{
    uint64_t deadline = clock_us() + STOP_PATIENCE_US;
    struct iovec room = {.iov_base = registers, .iov_len = sizeof *registers};

    for (unsigned us = 5; ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &room) < 0;
         us = MIN(2 * us, POLL_MAX_US)) {
        if (clock_us() > deadline || getpgid(tid) < 0)
            return false;
        usleep(us);
    }
    return true;
}

/* The stop lasts until this thread runs again. So it asks for exact timers and, from Linux 6.12 on,
 * for a short time slice, which lets it overtake busy threads. Neither needs a privilege. */
static void ask_for_prompt_wake_ups(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } attributes = {
        .size = sizeof attributes, .nice = getpriority(PRIO_PROCESS, 0), .slice_ns = 100000};

    prctl(PR_SET_TIMERSLACK, 1000); /* nanoseconds */
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void *trace_once(void *ctx)
{
    struct capture *c = ctx;
    struct user_regs_struct raw;
    siginfo_t stop = {0};

    ask_for_prompt_wake_ups();
    if (ptrace(PTRACE_SEIZE, c->tid, NULL, NULL) < 0 ||
        ptrace(PTRACE_INTERRUPT, c->tid, NULL, NULL) < 0) {
        c->error = errno;
        return NULL;
    }
    if (!await_stop(c->tid, &raw)) {
        c->error = ETIMEDOUT;
        return NULL;
    }

    struct registers registers = convert(&raw);
    c->copy(c->ctx, &registers);

    /* If a signal arrived first, the thread has stopped to have it delivered, and must still get
     * it. */
    ptrace(PTRACE_GETSIGINFO, c->tid, NULL, &stop);

    bool is_our_stop = stop.si_code >> 8 == PTRACE_EVENT_STOP;
    if (is_our_stop)
        hide_interruption(c->tid, &raw);
    ptrace(PTRACE_DETACH, c->tid, NULL, (long)(is_our_stop ? 0 : stop.si_signo));
    return NULL;
}

/* The tracer is a thread of the daemon, because Yama lets only an ancestor trace. It is a new
 * thread each time, because only its exit lets go of a tracee that has not stopped. */
bool capture_stopped(pid_t tid, stack_copier *copy, void *ctx)
{
    static pthread_mutex_t one_tracer = PTHREAD_MUTEX_INITIALIZER;
    static char stack[64 * 1024]; /* to map a new one would cost more than the stop */
    struct capture c = {.tid = tid, .copy = copy, .ctx = ctx};
    pthread_attr_t attributes;
    pthread_t tracer;

    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_mutex_lock(&one_tracer);

    int error = pthread_create(&tracer, &attributes, trace_once, &c);
    if (!error)
        pthread_join(tracer, NULL);
    pthread_mutex_unlock(&one_tracer);
    errno = error ? error : c.error;
    return !errno;
}

pid_t capture_other_tracer(pid_t tid)
{
    struct buf text = {0};

    file_read_at(&text, "/proc/%d/status", tid);

    const char *line = strstr(buf_string(&text), "\nTracerPid:");
    pid_t tracer = line ? (pid_t)strtol(line + strlen("\nTracerPid:"), NULL, 10) : 0;
    /* The tracer is ours if it is a thread of this process, or has exited since. */
    bool is_other = tracer && !file_read_at(&text, "/proc/self/task/%d/stat", tracer).len &&
                    getpgid(tracer) >= 0;
    buf_fini(&text);
    return is_other ? tracer : 0;
}

char capture_true_state(pid_t tid, char state)
{
    if (state == 't' && !capture_other_tracer(tid))
        return 'R';
    return state;
}
