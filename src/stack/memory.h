/* The memory of another process, read through /proc/PID/mem. What cannot be read is zeros. These
 * calls block, and can do so for ever if a page must come from a file server that is down. */
#pragma once

#include "base/buf.h"

struct memory {
    int fd;
    /* A copy of the top of one thread's stack, so that the thread can run on while it is unwound.
     */
    uint64_t stack_start;
    struct buf stack;
    /* The block that was read last. Fields of one struct are often read one after another. */
    uint64_t block_start;
    bool has_block;
    char block[512];
};

void memory_fini(struct memory *m); /* closes FD */
/* Forgets what was read before, and copies the stack from SP up to END, or the first part of it.
 * The rest is read when it is needed: the outer frames of a thread seldom change. */
void memory_copy_stack(struct memory *m, uint64_t sp, uint64_t end);
uint64_t memory_word(struct memory *m, uint64_t address); /* eight bytes, at any alignment */
/* Replaces the contents of ROOM with up to SIZE bytes, and returns them. */
struct span memory_read(const struct memory *m, uint64_t address, size_t size, struct buf *room);
