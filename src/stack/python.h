/* The Python frames of a CPython process, read from its memory. Any bytes there are safe. */
#pragma once

#include "base/table.h"
#include "stack/memory.h"

enum { PYTHON_FRAMES_MAX = 256 };

/* The fields of CPython's structs that are needed. */
enum python_field {
    RUNTIME_INTERPRETERS,
    INTERPRETER_NEXT,
    INTERPRETER_THREADS,
    THREAD_NEXT,
    THREAD_FRAME, /* in 3.11 and 3.12 this is a field of the C frame */
    PYFRAME_PREVIOUS,
    PYFRAME_CODE,
    PYFRAME_INSTRUCTION,
    PYFRAME_OWNER, /* in 3.11, is_entry */
    CODE_FILE,
    CODE_NAME,
    CODE_LINE_TABLE,
    CODE_FIRST_LINE,
    CODE_INSTRUCTIONS,
    BYTES_SIZE,
    BYTES_DATA,
    STRING_STATE,
    STRING_LENGTH,
    STRING_ASCII_DATA,
    THREAD_C_FRAME, /* these two are gone from 3.13 on */
    C_FRAME_PREVIOUS,
    PYFRAME_CODE_COPY, /* these two are only in builds without the GIL */
    CODE_COPIES,
    PYTHON_FIELD_COUNT,
};

struct python {
    struct memory *memory;
    uint64_t runtime; /* the address of _PyRuntime */
    unsigned minor;   /* 12 for Python 3.12 */
    bool is_free_threaded;
    uint16_t offsets[PYTHON_FIELD_COUNT];
    struct table lines; /* the text of each frame that has been described */
};

struct python_stack {
    struct python_frame {
        uint64_t code, instruction, code_copy;
        /* An address in the native frame of the interpreter's loop that runs this frame. It places
         * the Python frame among the native ones. */
        uint64_t anchor;
    } frames[PYTHON_FRAMES_MAX];
    size_t count;
};

/* False if the layout of Python 3.MINOR is not known. Call python_fini either way. */
bool python_init(struct python *py, struct memory *memory, uint64_t runtime, unsigned minor);
void python_fini(struct python *py);

/* Copies the frames of the thread whose native stack runs from SP to END; none if it runs no
 * Python. */
void python_copy_stack(struct python *py, uint64_t sp, uint64_t end, struct python_stack *out);
/* The frame's line of a stack; see stack/frames.h. It is valid until python_fini. */
struct span python_describe(struct python *py, const struct python_frame *frame);
