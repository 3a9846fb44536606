/* Counts each process's memory, and finds what it leaves. */
#include <string.h>
#include <sys/mman.h>

#include "sim/sim.h"

struct block {
    struct list_link link;
    struct process *owner;
    size_t size;
};

static struct block *block_of(const void *memory)
{
    return (struct block *)memory - 1;
}

/* A job lasts milliseconds, of which the C library's allocator would spend most in the kernel. */
static struct block *spare[4 * 64];

/* There are four sizes for each doubling. */
static size_t size_class(size_t size, size_t *rounded)
{
    size_t last = size + sizeof(struct block) + 32 - 1, shift = 61 - (size_t)__builtin_clzl(last);

    *rounded = (((last >> shift) + 1) << shift);
    return 4 * shift + (last >> shift) % 4;
}

static struct block *take_block(size_t size)
{
    enum { ARENA = 1 << 26 };
    static char *next, *end;
    size_t rounded, class = size_class(size, &rounded);
    struct block *b = spare[class];

    if (b) {
        spare[class] = (struct block *)b->link.next;
        return b;
    }
    rounded = (rounded + 15) / 16 * 16;
    if (rounded > (size_t)(end - next)) {
        next =
            mmap(NULL, rounded + ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (next == MAP_FAILED)
            sim_wrong("the simulator is out of memory");
        end = next + rounded + ARENA;
    }
    next += rounded;
    return (struct block *)(void *)(next - rounded);
}

static void give_block_back(struct block *b)
{
    size_t rounded, class = size_class(b->size, &rounded);

    b->link.next = (struct list_link *)spare[class];
    spare[class] = b;
}

static void *own(struct block *b, struct process *owner, size_t size)
{
    *b = (struct block){.owner = owner, .size = size};
    if (owner) {
        list_append(&owner->blocks, &b->link);
        owner->memory += size + sizeof b->link; /* about what an allocator adds */
        sim.result->memory = MAX(sim.result->memory, owner->memory);
    }
    return b + 1;
}

static void disown(struct block *b)
{
    if (!b->owner)
        return;
    list_remove(&b->owner->blocks, &b->link);
    b->owner->memory -= b->size + sizeof b->link;
    b->owner = NULL;
}

REPLACE(void *, malloc, size_t size)
{
    return own(take_block(size), sim.current, size);
}

/* What is used after this reads as rubbish. */
REPLACE(void, free, void *memory)
{
    if (!memory)
        return;
    disown(block_of(memory));
    memset(memory, 0xdb, MIN(block_of(memory)->size, 1024));
    give_block_back(block_of(memory));
}

REPLACE(void *, calloc, size_t count, size_t size)
{
    void *memory = __wrap_malloc(count * size);

    return memset(memory, 0, count * size);
}

/* A block keeps its owner. */
REPLACE(void *, realloc, void *old, size_t size)
{
    struct process *owner = old ? block_of(old)->owner : sim.current;
    void *memory = own(take_block(size), owner, size);

    if (old) {
        memcpy(memory, old, MIN(size, block_of(old)->size));
        __wrap_free(old);
    }
    return memory;
}

void *sim_alloc(size_t size)
{
    void *memory = xcalloc(1, size);

    disown(block_of(memory));
    return memory;
}

void sim_append(struct buf *to, struct span bytes)
{
    struct process *current = sim.current;

    sim.current = NULL;
    buf_add(to, bytes);
    sim.current = current;
}

size_t heap_size_of(const void *block)
{
    return block_of(block)->size;
}

void heap_disown_all(struct process *p)
{
    LIST_FOR_EACH (b, &p->blocks, struct block, link)
        disown(b);
}

void heap_disown_held(struct process *p, const void *object, size_t size)
{
    LIST_FOR_EACH (b, &p->blocks, struct block, link) {
        const void *memory = b + 1;

        if (memmem(object, size, &memory, sizeof memory))
            disown(b);
    }
}

void heap_check_empty(const struct process *p)
{
    if (p->blocks.count)
        sim_wrong("%s leaves %zu blocks of memory, the first of %zu bytes",
                  p == &sim.launcher ? "the launcher" : "a daemon", p->blocks.count,
                  LIST_ITEM(p->blocks.first, struct block, link)->size);
}
