#include "stack/frames.h"

#include <string.h>

#include "base/text.h"

enum { TEXT_MAX = 160 };

static void add_text(struct buf *stack, struct span text)
{
    for (text = span_take(&text, TEXT_MAX); text.len;) {
        struct span line = span_cut(&text, '\t');

        while (line.len)
            text_printable(stack, span_cut(&line, '\n'));
    }
}

void frame_add(struct buf *stack, enum frame_kind kind, struct span name, struct span source)
{
    buf_u8(stack, kind);
    add_text(stack, name);
    buf_puts(stack, source.len ? "\t" : "");
    add_text(stack, source);
    buf_u8(stack, '\n');
}

struct frame frame_next(struct span *stack)
{
    struct span line = span_cut(stack, '\n'), kind = span_take(&line, 1),
                name = span_cut(&line, '\t');

    return (struct frame){
        .kind = (char)(kind.len ? kind.ptr[0] : FRAME_NOTE), .name = name, .source = line};
}

bool frame_is(struct frame frame, const char *kinds)
{
    return frame.kind && strchr(kinds, frame.kind);
}

struct span frames_of_thread(struct span *stack)
{
    const char *start = stack->ptr;

    while (stack->len && stack->ptr[0] != FRAME_THREAD)
        frame_next(stack);
    return (struct span){start, (size_t)(stack->ptr - start)};
}
