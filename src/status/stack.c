#include "status/stack.h"

#include <ctype.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/env.h"
#include "base/file.h"
#include "base/procfs.h"
#include "base/spawn.h"
#include "base/text.h"

enum { FRAMES_MAX = 128, FRAMES_SHOWN = 40, NAME_SHOWN = 120, DETACH_MS = 2000 };

/* Adds "app.c:41" for "/src/app.c:41" or "/src/app.c:41:5". Ranks' copies may be in any folder. */
static void add_source(struct span place, struct buf *out)
{
    while (span_has(place, '/'))
        span_cut(&place, '/');

    struct span file = span_cut(&place, ':');
    uint32_t line;
    if (file.len && !span_has(file, '\t') && span_u32(span_cut(&place, ':'), INT32_MAX, &line) &&
        line)
        buf_printf(out, "\t%.*s:%u", (int)MIN(file.len, NAME_SHOWN), file.ptr, line);
}

/* gdb's line is "#1  0x... in f (...) at FILE:LINE", with no address in some frames. eu-stack's is
 * "#1  0x... f", and the source is on the next. REST is what follows the number. */
static void add_frame(struct span rest, struct span next_line, struct buf *out)
{
    struct span name, source = span_skip(&next_line, "    ") ? next_line : NO_BYTES;

    do
        name = span_word(&rest);
    while (span_among(name, "0x* in"));
    name = span_cut(&name, '@'); /* a symbol's version */
    buf_add(out, name.len ? span_take(&name, NAME_SHOWN) : SPAN("??"));
    for (const char *at; (at = memmem(rest.ptr, rest.len, ") at ", 5));) {
        span_take(&rest, (size_t)(at - rest.ptr) + 5);
        source = rest;
    }
    add_source(span_trim(source), out);
    buf_u8(out, '\n');
}

void stack_parse(struct span printed, struct buf *out)
{
    for (unsigned frames = 0; printed.len && frames < FRAMES_MAX;) {
        struct span line = span_cut(&printed, '\n'), number = span_word(&line), later = printed;

        if (!span_among(number, "#*"))
            continue;
        if (frames++ && span_is(number, "#0"))
            return; /* another thread */
        add_frame(line, span_cut(&later, '\n'), out);
    }
}

static bool is_traced(pid_t pid)
{
    struct buf text = {0};

    file_read_at(&text, "/proc/%d/status", pid);

    const char *line = strstr(buf_string(&text), "\nTracerPid:");
    bool traced = line && strtol(line + strlen("\nTracerPid:"), NULL, 10) != 0;
    buf_fini(&text);
    return traced;
}

/* A debugger that dies closes its pipe first, and lets go of the process a moment later. */
static void await_detach(pid_t pid)
{
    for (int waited_ms = 0; waited_ms < DETACH_MS && is_traced(pid); waited_ms++)
        usleep(1000);
}

/* Both debuggers attach by sending each thread SIGSTOP. If one dies before it has collected those
 * signals, they stop the process for good. SIGCONT undoes that, and also discards any that are
 * still pending. Only a handler can notice a needless SIGCONT, so a process that has one is spared
 * if the debugger got as far as to print frames and the process runs. */
static void undo_stop(pid_t pid, const struct process_stat *before, bool got_frames)
{
    struct process_stat now;

    if (before->state == 'T' || !process_stat(pid, &now) || now.start_ticks != before->start_ticks)
        return;
    if (!got_frames || now.state == 'T' || now.state == 't' || !process_catches(pid, SIGCONT))
        kill(pid, SIGCONT);
}

void stack_take(uint32_t pid, struct buf *out)
{
    /* Otherwise one request could take another's stop for the user's own, and keep it. */
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    char *number = xformat("%u", pid);
    char *const debuggers[][8] = {
        {"eu-stack", "-1", "-s", "-p", number},
        {"gdb", "-nx", "-batch", "-ex", "bt", "-p", number},
    };
    struct buf printed = {0};
    struct strv env = {0};

    strv_add_all(&env, environ);
    env_set(&env, "DEBUGINFOD_URLS", ""); /* or either would download symbols first */
    pthread_mutex_lock(&one_at_a_time);

    /* A process has one tracer at most, and the user's own must see no signal of ours. */
    struct process_stat before;
    bool is_free = process_stat((pid_t)pid, &before) && !is_traced((pid_t)pid);
    for (size_t i = 0; is_free && out->len == 0 && i < LENGTH(debuggers); i++) {
        buf_clear(&printed);
        if (!process_capture(debuggers[i], env.v, &printed))
            continue;
        stack_parse(buf_span(&printed), out);
        await_detach((pid_t)pid);
        undo_stop((pid_t)pid, &before, out->len);
    }
    pthread_mutex_unlock(&one_at_a_time);
    strv_fini(&env);
    buf_fini(&printed);
    free(number);
}

struct frame {
    struct span name, source;
};

static struct frame next_frame(struct span *stack)
{
    struct span source = span_cut(stack, '\n'), name = span_cut(&source, '\t');

    return (struct frame){name, source};
}

static bool drop_suffix(struct span *s, const char *suffix)
{
    size_t length = strlen(suffix);
    bool has = s->len >= length && memcmp(s->ptr + s->len - length, suffix, length) == 0;

    s->len -= has ? length : 0;
    return has;
}

/* What follows "MPI_" in the name of a call, by any of its aliases in C or Fortran; or nothing. */
static struct span mpi_call(struct span name)
{
    if (span_skip(&name, "MPI_") || span_skip(&name, "PMPI_"))
        return name;
    if (span_skip(&name, "ompi_"))
        return drop_suffix(&name, "_f") ? name : NO_BYTES;
    if (!(span_skip(&name, "mpi_") || span_skip(&name, "pmpi_")) || !drop_suffix(&name, "_"))
        return NO_BYTES;
    drop_suffix(&name, "_");
    drop_suffix(&name, "_f08");
    return name;
}

struct own_part {
    struct span frames;
    bool in_mpi; /* the first of them is the call */
};

/* Below the outermost MPI call are the library's polling loops, which differ at every look. In
 * Intel MPI that call may have no name, and is known by what it calls. */
static struct own_part own_part(struct span stack)
{
    const char *first = stack.ptr;
    bool in_mpi = false;

    for (struct frame f = {NO_BYTES}, callee; stack.len && !span_is(f.name, "main");) {
        callee = f;
        f = next_frame(&stack);
        if (mpi_call(f.name).len || (span_is(f.name, "??") && span_among(callee.name, "MPIR_*"))) {
            first = f.name.ptr;
            in_mpi = true;
        }
    }
    return (struct own_part){{first, (size_t)(stack.ptr - first)}, in_mpi};
}

static void add_call(struct span name, struct buf *out)
{
    struct span call = mpi_call(name);

    if (call.len && isalpha((unsigned char)call.ptr[0])) {
        buf_printf(out, "MPI_%c", toupper((unsigned char)span_take(&call, 1).ptr[0]));
        text_printable(out, call);
    } else {
        buf_puts(out, "an MPI call");
    }
}

static void add_at(struct span source, struct buf *out)
{
    buf_puts(out, source.len ? " at " : "");
    text_printable(out, source);
}

void stack_describe(struct span stack, struct buf *out)
{
    struct own_part own = own_part(stack);

    for (unsigned shown = 0; own.frames.len && shown < FRAMES_SHOWN; shown++) {
        struct frame f = next_frame(&own.frames);

        buf_puts(out, "    ");
        if (shown == 0 && own.in_mpi) {
            add_call(f.name, out);
        } else {
            text_printable(out, f.name);
            add_at(f.source, out);
        }
        buf_u8(out, '\n');
    }
    buf_puts(out, own.frames.len ? "    ...\n" : "");
}

void stack_place(struct span stack, struct buf *out)
{
    struct own_part own = own_part(stack);
    struct frame top = next_frame(&own.frames), caller = next_frame(&own.frames);

    if (!own.in_mpi) {
        text_printable(out, top.name);
        add_at(top.source, out);
        return;
    }
    add_call(top.name, out);
    add_at(caller.source, out);
    if (!caller.source.len && caller.name.len && !span_is(caller.name, "??")) {
        buf_puts(out, " from ");
        text_printable(out, caller.name);
    }
}

void stack_names(struct span stack, struct buf *out)
{
    while (stack.len) {
        buf_add(out, next_frame(&stack).name);
        buf_u8(out, '\n');
    }
}
