#include "tree/stack_merge.h"

enum { REMEMBERED_MAX = 4096 }; /* where stacks are this varied, merging gains little */

/* FNV-1a, with 64 bits so that a million different stacks are unlikely to collide. */
struct stack_text stack_text_of(struct span text)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (size_t i = 0; i < text.len; i++)
        hash = (hash ^ (uint8_t)text.ptr[i]) * 0x100000001b3;
    return (struct stack_text){.id = hash ? hash : 1, .text = text};
}

void stack_text_encode(struct stack_text stack, struct buf *out)
{
    buf_u64(out, stack.id);
    buf_bytes(out, stack.text);
}

struct stack_text stack_text_decode(struct reader *r)
{
    uint64_t id = reader_u64(r);

    return (struct stack_text){.id = id, .text = reader_bytes(r)};
}

void stacks_merge(struct table *passed, const struct message *status, struct buf *fresh)
{
    for (struct reader r = reader_of(status->status.stacks); reader_more(&r);) {
        struct stack_text stack = stack_text_decode(&r);
        uint64_t key[] = {status->world, status->status.serial, stack.id};

        if (r.failed || table_get(passed, BYTES_OF(key)))
            continue;
        stack_text_encode(stack, fresh);
        if (passed->count < REMEMBERED_MAX)
            table_put(passed, BYTES_OF(key), passed);
    }
}
