#include "status/stack.h"

#include <ctype.h>
#include <string.h>

enum { FRAMES_SHOWN = 40, OTHER_THREADS_SHOWN = 3 };

/* Sets of enum frame_kind. */
#define OWN "np"
#define PYTHON "py"
#define LIBRARIES "ly"
#define FUNCTIONS "nlmosipy"

static struct span first_thread(struct span stack)
{
    if (stack.len && stack.ptr[0] == FRAME_THREAD)
        frame_next(&stack);
    return frames_of_thread(&stack);
}

struct frame stack_find(struct span stack, const char *kinds)
{
    for (stack = first_thread(stack); stack.len;) {
        struct frame f = frame_next(&stack);

        if (frame_is(f, kinds))
            return f;
    }
    return (struct frame){.name = NO_BYTES, .source = NO_BYTES};
}

static bool has_name(struct frame f)
{
    return f.name.len && !span_has_text(f.name, "+0x") && !span_is(f.name, "??");
}

static bool drop_suffix(struct span *s, const char *suffix)
{
    size_t length = strlen(suffix);
    bool has = s->len >= length && memcmp(s->ptr + s->len - length, suffix, length) == 0;

    s->len -= has ? length : 0;
    return has;
}

/* What follows "MPI_" in the name of a call, by any of its aliases in C or Fortran; or nothing. */
static struct span mpi_call(struct frame f)
{
    struct span name = f.name;

    if (frame_is(f, PYTHON))
        return NO_BYTES;
    /* Open MPI's MPI_Finalize jumps to ompi_mpi_finalize, and so has no frame of its own. */
    if (span_skip(&name, "MPI_") || span_skip(&name, "PMPI_") ||
        (span_among(name, "ompi_mpi_init ompi_mpi_finalize") && span_skip(&name, "ompi_mpi_")))
        return name;
    if (span_skip(&name, "ompi_"))
        return drop_suffix(&name, "_f") ? name : NO_BYTES;
    /* A program's own Fortran subroutine may be called mpi_something too. */
    if (f.kind != FRAME_MPI || !(span_skip(&name, "mpi_") || span_skip(&name, "pmpi_")) ||
        !drop_suffix(&name, "_"))
        return NO_BYTES;
    drop_suffix(&name, "_");
    drop_suffix(&name, "_f08");
    drop_suffix(&name, "_f08ts");
    return name;
}

static bool is_torch_wait(struct frame f)
{
    if (f.kind == FRAME_PYTHON_LIBRARY)
        return span_among(f.source, "distributed_c10d.py:*");
    return span_among(f.name, "c10d::* nccl*") &&
           (span_has_text(f.name, "::wait") ||
            span_among(f.name, "c10d::Reducer::finalize_backward nccl*"));
}

/* A thread's frames, divided at the outermost call that waits for other ranks. The frames inside
 * that call are the library's polling loops, which differ at every look. */
struct division {
    bool in_call;
    struct span call; /* its name; empty for an MPI library that does not export the name */
    bool is_mpi;
    struct span callers; /* the frames outside the call; all of them if there is no call */
};

static struct division divide(struct span stack)
{
    struct division d = {.call = NO_BYTES, .callers = first_thread(stack)};

    for (struct span rest = d.callers; rest.len;) {
        struct frame f = frame_next(&rest);
        struct span mpi = mpi_call(f);
        bool is_mpi = mpi.len || f.kind == FRAME_MPI;

        if (f.kind == FRAME_PYTHON_OWN)
            break;
        if (!is_mpi && !is_torch_wait(f))
            continue;
        if (!is_mpi || mpi.len) {
            d.call = is_mpi ? mpi : f.name;
            d.is_mpi = is_mpi;
        }
        d.in_call = true;
        d.callers = rest;
    }
    return d;
}

static void add_call(struct division d, struct buf *out)
{
    if (d.is_mpi)
        buf_printf(out, "MPI_%c", toupper((unsigned char)span_take(&d.call, 1).ptr[0]));
    buf_add(out, d.call.len || d.is_mpi ? d.call : SPAN("an MPI call"));
}

bool stack_call(struct span stack, struct buf *out)
{
    struct division d = divide(stack);

    if (d.in_call)
        add_call(d, out);
    return d.in_call;
}

/* What the thread is doing at this instant. Inside the C library that is the function which was
 * called, such as "sleep", and not the helpers of that function. */
static struct frame innermost(struct span frames)
{
    struct frame top = stack_find(frames, FUNCTIONS);

    while (frames.len) {
        struct frame f = frame_next(&frames);

        if (frame_is(f, FUNCTIONS) && f.kind != FRAME_SYSTEM)
            break;
        if (f.kind == FRAME_SYSTEM && has_name(f))
            top = f;
    }
    return top;
}

/* The kinds of frame that are the program, as its user sees it. A Python program may itself be an
 * installed package, and a native one may do all its work in its own libraries. */
static const char *program_kinds(struct span frames)
{
    return stack_find(frames, "p").kind ? OWN : stack_find(frames, "y").kind ? "ny" : "nl";
}

/* The innermost frame of the program: with a line if there is one, or else at least with a name. */
static struct frame caller(struct span frames)
{
    const char *kinds = program_kinds(frames);
    struct frame named = {.name = NO_BYTES, .source = NO_BYTES};

    while (frames.len) {
        struct frame f = frame_next(&frames);

        if (frame_is(f, kinds) && f.source.len)
            return f;
        if (frame_is(f, kinds) && has_name(f) && !named.kind && !span_is(f.name, "_start"))
            named = f;
    }
    return named;
}

static void add_frame(struct frame f, struct buf *out)
{
    buf_printf(out, "%.*s%s%.*s", SPAN_ARG(f.name), f.source.len ? " at " : "", SPAN_ARG(f.source));
}

void stack_place(struct span stack, struct buf *out)
{
    struct division d = divide(stack);
    struct frame from = caller(d.callers), top = innermost(d.callers);

    if (d.in_call)
        add_call(d, out);
    else
        buf_add(out, from.source.len ? from.name : top.name);
    if (from.source.len)
        buf_printf(out, " at %.*s", SPAN_ARG(from.source));
    else if (from.kind && (d.in_call || from.name.ptr != top.name.ptr))
        buf_printf(out, " from %.*s", SPAN_ARG(from.name));
}

void stack_whereabouts(struct span stack, struct buf *out)
{
    struct division d = divide(stack);
    struct frame from = caller(d.callers);

    if (!d.in_call && from.source.len) {
        buf_printf(out, "at %.*s", SPAN_ARG(from.source));
    } else if (stack_find(stack, FUNCTIONS).kind) {
        buf_puts(out, "in ");
        stack_place(stack, out);
    }
}

void stack_function(struct span stack, struct buf *out)
{
    struct span frames = first_thread(stack);
    struct frame f = stack_find(frames, program_kinds(frames));

    if (!f.kind)
        f = innermost(frames);
    /* Code without symbols counts as one function for each file. */
    buf_add(out, has_name(f) ? f.name : span_cut(&f.name, '+'));

    struct span file = span_cut(&f.source, ':');
    if (file.len)
        buf_printf(out, " (%.*s)", SPAN_ARG(file));
}

static void add_line(struct frame f, struct buf *out)
{
    buf_puts(out, f.kind == FRAME_KERNEL ? "    in the kernel: " : "    ");
    add_frame(f, out);
    buf_u8(out, '\n');
}

/* Of the libraries that a Python program has called into, the innermost and the outermost frames
 * say enough. Native frames count only if the program called native code directly. */
static void describe_libraries(struct span frames, const char *program, struct buf *out)
{
    struct frame first = {0}, last = {0};

    for (struct frame f; frames.len && !frame_is(f = frame_next(&frames), program);) {
        if (!frame_is(f, LIBRARIES) || !has_name(f) ||
            (first.kind == FRAME_PYTHON_LIBRARY && f.kind != first.kind))
            continue;
        first = first.kind == f.kind ? first : f;
        last = f;
    }
    if (first.kind)
        add_line(first, out);
    if (last.name.ptr != first.name.ptr)
        add_line(last, out);
}

static void describe_thread(struct span frames, struct buf *out)
{
    struct division d = divide(frames);
    const char *program = program_kinds(d.callers);
    struct frame top = innermost(frames);
    unsigned shown = 0;

    for (struct span rest = frames; rest.len;) {
        struct frame f = frame_next(&rest);

        if (!frame_is(f, FUNCTIONS))
            add_line(f, out);
    }
    if (d.in_call) {
        buf_puts(out, "    ");
        add_call(d, out);
        buf_u8(out, '\n');
    } else {
        if (frame_is(top, "so"))
            add_line(top, out);
        describe_libraries(frames, program, out);
    }
    for (struct frame f = {.name = NO_BYTES}; d.callers.len &&
                                              !(f.kind == FRAME_OWN && span_is(f.name, "main")) &&
                                              !span_among(f.name, "__libc_start_main*");) {
        f = frame_next(&d.callers);
        if (frame_is(f, program) && ++shown <= FRAMES_SHOWN)
            add_line(f, out);
    }
    buf_puts(out, shown > FRAMES_SHOWN ? "    ...\n" : "");
}

void stack_describe(struct span stack, struct buf *out)
{
    for (unsigned threads = 0; stack.len && threads <= OTHER_THREADS_SHOWN; threads++) {
        struct frame label = stack.ptr[0] == FRAME_THREAD
                                 ? frame_next(&stack)
                                 : (struct frame){.name = NO_BYTES, .source = NO_BYTES};

        if (threads)
            buf_printf(out, "  and in its %.*s%s%.*s:\n", SPAN_ARG(label.name),
                       label.source.len ? " " : "", SPAN_ARG(label.source));
        describe_thread(frames_of_thread(&stack), out);
    }
}

void stack_names(struct span stack, struct buf *out)
{
    for (stack = first_thread(stack); stack.len;) {
        struct frame f = frame_next(&stack);

        if (frame_is(f, FUNCTIONS))
            buf_printf(out, "%.*s\n", SPAN_ARG(f.name));
    }
}
