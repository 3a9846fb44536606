#include "stack/python.h"

#include <string.h>

#include "stack/frames.h"

enum { OLDEST = 10, FIRST_WITH_DEBUG_OFFSETS = 13, NEWEST = 15 };
enum { THREADS_MAX = 1024, DEPTH_MAX = 2048, STRING_MAX = 1024, LINE_TABLE_MAX = 1 << 20 };

/* For 3.10 to 3.12 these are the offsets themselves, from offsetof in CPython's headers. Later
 * versions list their offsets in _Py_DebugOffsets, at the start of _PyRuntime, and these say which
 * word of that list has each. The list changes with each minor version. The tests check every
 * column against a real interpreter. */
static const uint8_t layouts[PYTHON_FIELD_COUNT][NEWEST - OLDEST + 1] = {
    /* clang-format off */
    /*                       3.10 3.11 3.12  3.13 3.14 3.15 */
    [RUNTIME_INTERPRETERS] = { 32,  40,  40,    5,   5,   5},
    [INTERPRETER_NEXT]     = {  0,   0,   0,    8,   8,   8},
    [INTERPRETER_THREADS]  = {  8,  16,  72,    9,   9,   9},
    [THREAD_NEXT]          = {  8,   8,   8,   21,  24,  24},
    [THREAD_FRAME]         = { 24,   8,   0,   23,  26,  26},
    [PYFRAME_PREVIOUS]     = { 24,  48,   8,   29,  32,  40},
    [PYFRAME_CODE]         = { 32,  32,   0,   30,  33,  41},
    [PYFRAME_INSTRUCTION]  = { 96,  56,  56,   31,  34,  42},
    [PYFRAME_OWNER]        = {  0,  68,  70,   33,  36,  44},
    [CODE_FILE]            = {104, 112, 112,   35,  40,  48},
    [CODE_NAME]            = {112, 120, 120,   36,  41,  49},
    [CODE_LINE_TABLE]      = {120, 136, 136,   38,  43,  51},
    [CODE_FIRST_LINE]      = { 40,  72,  68,   39,  44,  52},
    [CODE_INSTRUCTIONS]    = {  0, 184, 192,   43,  48,  56},
    [BYTES_SIZE]           = { 16,  16,  16,   65,  75,  87},
    [BYTES_DATA]           = { 32,  32,  32,   66,  76,  88},
    [STRING_STATE]         = { 32,  32,  32,   68,  78,  90},
    [STRING_LENGTH]        = { 16,  16,  16,   69,  79,  91},
    [STRING_ASCII_DATA]    = { 48,  48,  40,   70,  80,  92},
    [THREAD_C_FRAME]       = { 48,  56,  56,    0,   0,   0},
    [C_FRAME_PREVIOUS]     = {  8,  16,   8,    0,   0,   0},
    [PYFRAME_CODE_COPY]    = {  0,   0,   0,    0,  38,  46},
    [CODE_COPIES]          = {  0,   0,   0,    0,  49,  57},
    /* clang-format on */
};

bool python_init(struct python *py, struct memory *memory, uint64_t runtime, unsigned minor)
{
    enum { FREE_THREADED_FLAG = 16 };
    bool lists_offsets = minor >= FIRST_WITH_DEBUG_OFFSETS;

    *py = (struct python){.memory = memory, .runtime = runtime, .minor = minor};
    if (minor < OLDEST || minor > NEWEST)
        return false;
    py->is_free_threaded = lists_offsets && memory_word(memory, runtime + FREE_THREADED_FLAG);
    for (size_t i = 0; i < PYTHON_FIELD_COUNT; i++) {
        uint64_t entry = layouts[i][minor - OLDEST];

        py->offsets[i] =
            (uint16_t)(lists_offsets && entry ? memory_word(memory, runtime + 8 * entry) : entry);
    }
    return true;
}

void python_fini(struct python *py)
{
    table_fini(&py->lines, free);
}

static uint64_t get(struct python *py, uint64_t object, enum python_field field)
{
    return object ? memory_word(py->memory, object + py->offsets[field]) : 0;
}

/* Copies a thread's frames, up to those of its first CALLS calls of the interpreter's loop.
 *
 * Each such call keeps a record on the native stack. Up to 3.11 that is a "C frame". From 3.12 on
 * it is a dummy in the chain of Python frames, which follows the frames that the call runs. */
static void walk(struct python *py, uint64_t thread, size_t calls, struct python_stack *out)
{
    enum { OWNED_BY_INTERPRETER = 3, POINTER_TAGS = 3 };
    uint64_t c_frame = py->minor <= 12 ? get(py, thread, THREAD_C_FRAME) : 0;
    uint64_t frame = get(py, py->minor == 11 || py->minor == 12 ? c_frame : thread, THREAD_FRAME);
    size_t anchored = out->count = 0;

    for (size_t seen = 0; frame && calls && seen < DEPTH_MAX; seen++) {
        uint8_t owner = (uint8_t)get(py, frame, PYFRAME_OWNER);
        bool is_dummy = py->minor >= 12 && owner >= OWNED_BY_INTERPRETER;

        if (!is_dummy && out->count < PYTHON_FRAMES_MAX)
            out->frames[out->count++] = (struct python_frame){
                .code = get(py, frame, PYFRAME_CODE) & ~(uint64_t)POINTER_TAGS,
                .instruction = get(py, frame, PYFRAME_INSTRUCTION),
                .code_copy = py->offsets[PYFRAME_CODE_COPY]
                                 ? (uint32_t)get(py, frame, PYFRAME_CODE_COPY)
                                 : 0};
        if (is_dummy || py->minor == 10 || (py->minor == 11 && owner)) {
            calls -= anchored < out->count;
            while (anchored < out->count)
                out->frames[anchored++].anchor = is_dummy ? frame : c_frame;
            c_frame = is_dummy ? 0 : get(py, c_frame, C_FRAME_PREVIOUS);
        }
        frame = get(py, frame, PYFRAME_PREVIOUS);
    }
    out->count = anchored;
}

/* A thread is recognised by its anchors. Its id would not do: 3.10 does not record it, and it is
 * wrong after a fork and inside a PID namespace. */
void python_copy_stack(struct python *py, uint64_t sp, uint64_t end, struct python_stack *out)
{
    uint64_t interpreter = get(py, py->runtime, RUNTIME_INTERPRETERS), nearest = 0;

    for (size_t seen = 0; interpreter && seen < THREADS_MAX; seen++) {
        uint64_t thread = get(py, interpreter, INTERPRETER_THREADS);

        for (; thread && seen < THREADS_MAX; seen++, thread = get(py, thread, THREAD_NEXT)) {
            walk(py, thread, 1, out);
            if (out->count && out->frames[0].anchor >= sp && out->frames[0].anchor < end) {
                end = out->frames[0].anchor;
                nearest = thread;
            }
        }
        interpreter = get(py, interpreter, INTERPRETER_NEXT);
    }
    walk(py, nearest, SIZE_MAX, out);
}

static void add_utf8(uint32_t c, struct buf *out)
{
    unsigned more = c < 0x80 ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;

    buf_u8(out, (uint8_t)(more ? 0xff80U >> more | c >> 6 * more : c));
    while (more--)
        buf_u8(out, 0x80 | (c >> 6 * more & 0x3f));
}

/* Names and paths are "compact" strings, whose characters follow the struct and take 1, 2 or 4
 * bytes. */
static void add_string(struct python *py, uint64_t string, struct buf *out)
{
    /* Two bits of the state, or a byte without the GIL, come before the width, "compact" and
     * "ASCII". */
    uint64_t state =
        get(py, string, STRING_STATE) >> (py->is_free_threaded && py->minor >= 14 ? 8 : 2);
    uint64_t width = state & 7, length = get(py, string, STRING_LENGTH);
    uint64_t data = string + py->offsets[STRING_ASCII_DATA] +
                    (state & 16       ? 0
                     : py->minor < 12 ? 24
                                      : 16);

    for (uint64_t i = 0; state & 8 && width <= 4 && i < MIN(length, STRING_MAX); i++)
        add_utf8((uint32_t)(memory_word(py->memory, data + i * width) &
                            (((uint64_t)1 << 8 * width) - 1)),
                 out);
}

/* In 3.10 the table is pairs of bytes: a number of bytes of code, and the change of line before
 * them. */
static uint32_t line_from_pairs(struct span table, uint64_t index, uint32_t line)
{
    for (uint64_t end = 0; table.len >= 2 && end <= 2 * index; span_take(&table, 2)) {
        end += (uint8_t)table.ptr[0];
        if ((int8_t)table.ptr[1] != INT8_MIN) /* which marks code that has no line */
            line += (uint8_t)table.ptr[1] - (table.ptr[1] & 0x80 ? 256U : 0);
    }
    return line;
}

/* From 3.11 on, an entry starts with a byte that has the high bit set, a form in the next four
 * bits, and the number of instructions less one. See InternalDocs/code_objects.md in CPython. */
static uint32_t line_from_locations(struct span table, uint64_t index, uint32_t line)
{
    enum { SAME_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15, MORE = 64 };

    for (uint64_t end = 0; table.len && end <= index;) {
        unsigned first = (uint8_t)*span_take(&table, 1).ptr, form = first >> 3 & 15;
        uint32_t change = 0; /* six bits a byte, with the sign lowest */

        if (!(first & 128))
            continue; /* the columns of the last entry */
        end += (first & 7) + 1;
        for (size_t i = 0; i < MIN(table.len, 5) && (i == 0 || table.ptr[i - 1] & MORE); i++)
            change |= (uint32_t)(table.ptr[i] & 63) << 6 * i;
        if (form >= SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        else if (form >= NO_COLUMNS && form != NO_LOCATION)
            line += change & 1 ? -(change >> 1) : change >> 1;
    }
    return line;
}

static uint32_t find_line(struct python *py, const struct python_frame *frame)
{
    uint64_t bytes = get(py, frame->code, CODE_LINE_TABLE),
             start = frame->code + py->offsets[CODE_INSTRUCTIONS];
    uint32_t line = (uint32_t)get(py, frame->code, CODE_FIRST_LINE);
    struct buf room = {0};
    uint64_t size = get(py, bytes, BYTES_SIZE);
    struct span table =
        memory_read(py->memory, bytes + py->offsets[BYTES_DATA], MIN(size, LINE_TABLE_MAX), &room);

    /* Without the GIL a thread may run its own copy of the code. An array's size precedes the
     * copies. */
    if (frame->code_copy)
        start =
            memory_word(py->memory, get(py, frame->code, CODE_COPIES) + 8 + 8 * frame->code_copy);
    if (py->minor == 10 && (int32_t)frame->instruction >= 0)
        line = line_from_pairs(table, (uint32_t)frame->instruction, line);
    else if (py->minor > 10 && frame->instruction >= start)
        line = line_from_locations(table, (frame->instruction - start) / 2, line);
    buf_fini(&room);
    return line;
}

struct span python_describe(struct python *py, const struct python_frame *frame)
{
    uint64_t key[] = {frame->code,
                      py->minor == 10 ? (uint32_t)frame->instruction : frame->instruction};
    char *line = table_get(&py->lines, BYTES_OF(key));
    struct buf name = {0}, source = {0}, text = {0};

    if (line)
        return span_of(line);
    add_string(py, get(py, frame->code, CODE_NAME), &name);
    add_string(py, get(py, frame->code, CODE_FILE), &source);
    buf_printf(&source, ":%u", find_line(py, frame));

    struct span path = buf_span(&source);
    bool is_library = span_has_text(path, "-packages/") || span_has_text(path, "/lib/python3") ||
                      span_has_text(path, "/lib64/python3") || span_has_text(path, "<frozen ");
    while (span_has(path, '/')) /* the ranks' copies of a script may be in different directories */
        span_cut(&path, '/');
    if (name.len) /* otherwise the frame was being set up or torn down */
        frame_add(&text, is_library ? FRAME_PYTHON_LIBRARY : FRAME_PYTHON_OWN, buf_span(&name),
                  path);
    line = span_dup(buf_span(&text));
    table_put(&py->lines, BYTES_OF(key), line);
    buf_fini(&name);
    buf_fini(&source);
    buf_fini(&text);
    return span_of(line);
}
