#include "status/threads.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/procfs.h"
#include "status/stack.h"

enum { PROCESSES_MAX = 256, THREADS_KEPT = 16 };

/* How likely a thread is to be what holds its rank up. */
enum interest {
    INTEREST_NONE,    /* it is idle in a pool, or belongs to a library */
    INTEREST_WAITING, /* it waits, in the program's own code */
    INTEREST_BUSY,
    INTEREST_STUCK,   /* it is stopped, or in uninterruptible sleep */
    INTEREST_IN_CALL, /* it waits for other ranks */
};

struct thread {
    struct focus who;
    enum interest interest;
    bool is_waiting;
    struct buf stack; /* starts with a FRAME_THREAD */
};

struct threads {
    struct thread *v; /* the main thread first */
    size_t count;
};

static void find_family(pid_t root, struct pids *family)
{
    pids_add(family, root);
    for (size_t i = 0; i < MIN(family->count, PROCESSES_MAX); i++)
        process_children(family->v[i], family);
    family->count = MIN(family->count, PROCESSES_MAX);
}

static void read_program(pid_t pid, char path[PATH_MAX])
{
    char link[32];

    snprintf(link, sizeof link, "/proc/%d/exe", pid);

    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[MAX(length, 0)] = '\0';
}

pid_t rank_main_process(pid_t root)
{
    char wanted[PATH_MAX], other[PATH_MAX];
    struct pids family = {0};
    struct process_stat now;
    uint64_t most = 0;
    pid_t found = root;

    find_family(root, &family);
    for (size_t i = 0; i < family.count; i++) {
        if (process_stat(family.v[i], &now) && now.resident_bytes >= most) {
            most = now.resident_bytes;
            found = family.v[i];
        }
    }
    read_program(found, wanted);
    for (size_t i = family.count; wanted[0] && i--;) { /* parents come before their children */
        read_program(family.v[i], other);
        found = strcmp(wanted, other) == 0 ? family.v[i] : found;
    }
    free(family.v);
    return found;
}

static bool is_in_call(struct span stack)
{
    struct buf name = {0};
    bool found = stack_call(stack, &name);

    buf_fini(&name);
    return found;
}

/* OpenMP's threads spin for a while before they sleep. */
static bool waits_in_openmp(struct span stack)
{
    return stack_find(stack, "nlmoipy").kind == FRAME_OPENMP;
}

static enum interest judge(const struct thread *t, bool is_process)
{
    struct span stack = buf_span(&t->stack);
    bool runs_own_code = stack_find(stack, "np").kind && !waits_in_openmp(stack);

    if (t->who.state == 'D' || (is_process && t->who.state == 'T'))
        return INTEREST_STUCK;
    if (!runs_own_code && !is_process)
        return INTEREST_NONE;
    if (is_in_call(stack))
        return INTEREST_IN_CALL;
    return !t->is_waiting ? INTEREST_BUSY : runs_own_code ? INTEREST_WAITING : INTEREST_NONE;
}

static bool is_known(const struct threads *all, const struct thread *t)
{
    for (size_t i = 0; i < all->count; i++)
        if (span_equal(buf_span(&all->v[i].stack), buf_span(&t->stack)))
            return true;
    return false;
}

static void take_thread(struct tracee *tracee, pid_t tid, struct threads *all)
{
    pid_t pid = tracee->space.pid;
    bool is_main = all->count == 0;
    struct thread t = {.who.tid = tid};
    struct buf room = {0};

    frame_add(&t.stack, FRAME_THREAD,
              span_of(is_main      ? "main thread"
                      : tid == pid ? "child"
                                   : "thread"),
              is_main ? NO_BYTES : file_read_at(&room, "/proc/%d/task/%d/comm", pid, tid));

    struct thread_state state = backtrace_take(tracee, tid, &t.stack);
    t.who.state = state.letter;
    t.is_waiting = state.is_waiting || waits_in_openmp(buf_span(&t.stack));
    t.interest = state.letter ? judge(&t, tid == pid) : INTEREST_NONE;
    if (is_main || (t.interest && !is_known(all, &t)))
        *PUSH(all->v, all->count) = t;
    else
        buf_fini(&t.stack);
    buf_fini(&room);
}

static void take_process(pid_t pid, struct table *modules, struct threads *all)
{
    char *directory = xformat("/proc/%d/task", pid);
    struct strv names = {0};
    struct tracee tracee;
    uint32_t tid;

    tracee_open(&tracee, pid, modules);
    take_thread(&tracee, pid, all);
    file_list(directory, &names);
    for (size_t i = 0; i < names.count; i++)
        if (span_u32(span_of(names.v[i]), INT32_MAX, &tid) && (pid_t)tid != pid)
            take_thread(&tracee, (pid_t)tid, all);
    tracee_close(&tracee);
    strv_fini(&names);
    free(directory);
}

/* Whether the stack is in a function that waits for the program's own threads or children. */
static bool awaits_helpers(struct span stack)
{
    while (stack.len) {
        struct frame f = frame_next(&stack);

        if (f.kind == FRAME_PYTHON_OWN)
            break;
        if (f.kind == FRAME_OPENMP ||
            span_among(f.name, "wait wait3 wait4 waitid waitpid sigsuspend system pthread_join "
                               "std::thread::join") ||
            span_among(f.source, "dataloader.py:* threading.py:* queues.py:* subprocess.py:* "
                                 "popen_fork.py:* connection.py:*"))
            return true;
    }
    return false;
}

static size_t choose_focus(const struct threads *all)
{
    const struct thread *first = all->v;
    struct span stack = buf_span(&first->stack);
    size_t best = 0;

    if (first->who.state && (!first->is_waiting || first->interest == INTEREST_IN_CALL))
        return 0;
    for (size_t i = 1; i < all->count; i++)
        if (!best || all->v[i].interest > all->v[best].interest)
            best = i;
    return !first->who.state || all->v[best].interest >= INTEREST_STUCK || awaits_helpers(stack)
               ? best
               : 0;
}

struct focus rank_take_stacks(pid_t main_process, struct table *modules, struct buf *out)
{
    struct threads all = {0};
    struct pids family = {0};

    find_family(main_process, &family);
    for (size_t i = 0; i < family.count; i++)
        take_process(family.v[i], modules, &all);
    free(family.v);
    if (!all.count)
        return (struct focus){0};

    size_t chosen = choose_focus(&all);
    struct focus focus = all.v[chosen].who;
    buf_add(out, buf_span(&all.v[chosen].stack));
    for (size_t i = 0; i < all.count; i++) {
        if (i != chosen && i < THREADS_KEPT && all.v[i].who.state)
            buf_add(out, buf_span(&all.v[i].stack));
        buf_fini(&all.v[i].stack);
    }
    free(all.v);
    return focus;
}
