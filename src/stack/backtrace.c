#include "stack/backtrace.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "stack/capture.h"

/* Py_Version exists from 3.11 on, and Py_NewRef from 3.10 on. */
static void find_python(struct tracee *t)
{
    struct address_space *space = &t->space;

    for (size_t i = 0; i < space->count; i++) {
        const struct mapping *m = &space->mappings[i];
        bool is_candidate = m->module && m->module->kind == FRAME_INTERPRETER;
        uint64_t runtime = is_candidate ? mapping_symbol(space, m, "_PyRuntime") : 0;

        if (!runtime)
            continue;

        uint64_t version = mapping_symbol(space, m, "Py_Version");
        unsigned minor = version ? memory_word(&space->memory, version) >> 16 & 0xff
                         : mapping_symbol(space, m, "Py_NewRef") ? 10
                                                                 : 0;
        t->has_python = python_init(&t->python, &space->memory, runtime, minor);
        return;
    }
}

void tracee_open(struct tracee *t, pid_t pid, struct table *modules)
{
    *t = (struct tracee){0};
    if (address_space_open(&t->space, pid, modules))
        find_python(t);
    else
        t->refusal = errno;
}

void tracee_close(struct tracee *t)
{
    python_fini(&t->python);
    address_space_fini(&t->space);
}

struct snapshot {
    struct tracee *tracee;
    struct registers registers;
    struct native_stack native;
    struct python_stack python;
};

static void copy_stacks(void *ctx, const struct registers *registers)
{
    struct snapshot *s = ctx;
    struct tracee *t = s->tracee;
    uint64_t sp = registers->values[REGISTER_SP];
    const struct mapping *stack = mapping_from(&t->space, sp);
    uint64_t end = stack ? stack->end : sp;

    s->registers = *registers;
    memory_copy_stack(&t->space.memory, sp, end);
    if (t->has_python)
        python_copy_stack(&t->python, sp, end, &s->python);
}

/* A process that multiprocessing has forked still has its parent's frames above this one. */
static bool starts_process(struct span line)
{
    struct frame frame = frame_next(&line);

    return span_is(frame.name, "_bootstrap") && span_among(frame.source, "process.py:*");
}

/* Python frames take the place of the native frame of the interpreter's loop that runs them. */
static void add_frames(struct snapshot *s, struct buf *out)
{
    const struct python_frame *python = s->python.frames, *last = python + s->python.count;

    /* If the native stack is whole, a Python frame beyond its end is a neighbouring thread's. */
    for (size_t i = 0; i < s->native.count + !s->native.is_complete; i++) {
        const struct native_frame *native = i < s->native.count ? &s->native.frames[i] : NULL;
        const struct python_frame *first = python;

        for (; python < last && (!native || python->anchor < native->end); python++) {
            struct span line = python_describe(&s->tracee->python, python);

            buf_add(out, line);
            if (starts_process(line))
                return;
        }
        if (native && native->site &&
            (python == first || native->site->module->kind != FRAME_INTERPRETER))
            buf_add(out, site_frame(native->site));
        else if (native && !native->site)
            frame_add(out, FRAME_LIBRARY, SPAN("??"), NO_BYTES);
    }
}

static void add_note_take(char *note, struct buf *out)
{
    frame_add(out, FRAME_NOTE, span_of(note), NO_BYTES);
    free(note);
}

static char *explain_refusal(pid_t tid, int error)
{
    char *path = xformat("/proc/%d/mem", tid);
    pid_t debugger = capture_other_tracer(tid);
    struct buf text = {0};
    struct stat file;
    uint32_t yama = 0;
    bool is_hidden = stat(path, &file) == 0 && file.st_uid != geteuid();

    span_u32(file_read_at(&text, "/proc/sys/kernel/yama/ptrace_scope"), UINT32_MAX, &yama);
    buf_fini(&text);
    free(path);
    if (error == ETIMEDOUT)
        return xstrdup("no stack: it is busy inside the kernel, and did not stop");
    if (debugger)
        return xstrdup("no stack: a debugger is attached to it");
    if (is_hidden)
        return xstrdup("no stack: it runs as another user, or is setuid or otherwise not dumpable");
    if (yama >= 2)
        return xformat("no stack: kernel.yama.ptrace_scope is %u, and stacks need 0 or 1", yama);
    return xformat("no stack: the kernel refuses to trace it (%s)%s", strerror(error),
                   error == EPERM || error == EACCES
                       ? ", perhaps by a seccomp, SELinux or AppArmor rule"
                       : "");
}

static char read_state(pid_t pid, pid_t tid, struct buf *room)
{
    file_read_at(room, "/proc/%d/task/%d/stat", pid, tid);

    const char *name_end = strrchr(buf_string(room), ')');
    if (!name_end || !name_end[1])
        return '\0';
    return capture_true_state(tid, name_end[2]);
}

/* A sleeping thread is stopped only if its stack cannot be unwound otherwise, since a stop
 * interrupts its system call. Returns 0, or the errno of the failure. */
static int take_snapshot(struct snapshot *s, pid_t tid, struct thread_state *state)
{
    struct address_space *space = &s->tracee->space;
    long call;

    if (capture_sleeping(space->pid, tid, &call, copy_stacks, s)) {
        state->is_waiting =
            state->letter == 'S' && call != SYS_nanosleep && call != SYS_clock_nanosleep;
        unwind(space, s->registers, &s->native);
        if (!s->native.lacked_registers || state->letter == 'D')
            return 0;
    }
    if (!capture_stopped(tid, copy_stacks, s))
        return s->native.count ? 0 : errno;
    unwind(space, s->registers, &s->native);
    return 0;
}

void backtrace_add_wchan(pid_t tid, struct buf *out)
{
    struct buf room = {0};
    struct span wchan = file_read_at(&room, "/proc/%d/wchan", tid);

    if (wchan.len > 1) /* it is "0" if the thread runs, or if the kernel hides it */
        frame_add(out, FRAME_KERNEL, wchan, NO_BYTES);
    buf_fini(&room);
}

struct thread_state backtrace_take(struct tracee *t, pid_t tid, struct buf *out)
{
    struct buf room = {0};
    struct thread_state state = {.letter = read_state(t->space.pid, tid, &room)};

    if (!state.letter || state.letter == 'Z' || state.letter == 'X') {
        buf_fini(&room);
        return (struct thread_state){0};
    }

    struct snapshot s = {.tracee = t};
    int error = t->refusal ? t->refusal : take_snapshot(&s, tid, &state);
    /* A thread that did not stop may have just gone into uninterruptible sleep. */
    if (error == ETIMEDOUT && read_state(t->space.pid, tid, &room) == 'D') {
        state.letter = 'D';
        error = take_snapshot(&s, tid, &state);
    }
    if (error || state.letter == 'D')
        backtrace_add_wchan(tid, out);
    if (error) {
        char *why = explain_refusal(tid, error);

        add_note_take(xformat("%s; its state is %c", why, state.letter), out);
        free(why);
    } else {
        if (t->python.runtime && !t->has_python)
            add_note_take(
                xstrdup("native frames only: muster reads the frames of Python 3.10 to 3.15"), out);
        add_frames(&s, out);
    }
    buf_fini(&room);
    return state;
}
