/* Walks a thread's native stack, from its registers to its outermost frame. */
#pragma once

#include "stack/modules.h"

enum { FRAMES_MAX = 256 };

struct native_stack {
    struct native_frame {
        struct site *site; /* NULL for code that is in no file, such as a JIT compiler's */
        uint64_t end;      /* the frame's locals are on the stack below this address */
    } frames[FRAMES_MAX];
    size_t count;
    bool is_complete;      /* it reaches the start of the thread */
    bool lacked_registers; /* a frame was guessed that more registers would have given exactly */
};

/* Where code has no call frame information, as musl and JIT compilers' output have none, this
 * searches the stack for a return address. It may then skip a frame, or show a stale one. It
 * blocks. */
void unwind(struct address_space *space, struct registers registers, struct native_stack *out);
