#include "stack/memory.h"

#include <string.h>
#include <unistd.h>

enum { STACK_COPIED = 32 * 1024 };

void memory_fini(struct memory *m)
{
    if (m->fd >= 0)
        close(m->fd);
    buf_fini(&m->stack);
}

struct span memory_read(const struct memory *m, uint64_t address, size_t size, struct buf *room)
{
    buf_clear(room);

    ssize_t got = size ? pread(m->fd, buf_reserve(room, size), size, (off_t)address) : 0;
    room->len = (size_t)MAX(got, 0);
    return buf_span(room);
}

void memory_copy_stack(struct memory *m, uint64_t sp, uint64_t end)
{
    m->has_block = false;
    m->stack_start = sp;
    memory_read(m, sp, MIN(end - sp, STACK_COPIED), &m->stack);
}

uint64_t memory_word(struct memory *m, uint64_t address)
{
    uint64_t word, into_stack = address - m->stack_start;

    if (into_stack < m->stack.len && m->stack.len - into_stack >= sizeof word) {
        memcpy(&word, m->stack.ptr + into_stack, sizeof word);
        return word;
    }
    if (!m->has_block || address - m->block_start > sizeof m->block - sizeof word) {
        m->has_block = true;
        m->block_start = address & ~(uint64_t)(sizeof m->block / 2 - 1);
        memset(m->block, 0, sizeof m->block);
        if (pread(m->fd, m->block, sizeof m->block, (off_t)m->block_start) < 0)
            return 0;
    }
    memcpy(&word, m->block + (address - m->block_start), sizeof word);
    return word;
}
