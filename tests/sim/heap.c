/* Counts each process's memory, and finds what it leaves. A million ranks must fit in here, so a
 * block costs 8 bytes, and the values that many hosts keep are stored once. */
#include <string.h>
#include <sys/mman.h>

#include "pmi/store.h"
#include "sim/sim.h"

enum {
    ARENA = 1 << 26,
    SMALL = 512,
    OVERHEAD = 16, /* about what an allocator adds */
    NO_ACCOUNT = 0,
    SHARED = 1,                 /* it lasts, and counts for each process that holds it */
    FIRST_ACCOUNT = 0x5a5a0000, /* unlike any other number in memory */
};

struct header {
    uint32_t size, account;
};

/* An account is a process's only for as long as that process names it. */
static struct process **accounts;
static size_t naccounts;

/* Where blocks are cut from. */
struct room {
    char *next, *end;
};

/* A job lasts milliseconds, of which the C library's allocator would spend most in the kernel. A
 * launcher whose time is metered has a heap of its own, as a real one has. Otherwise it would pay
 * for a cache miss on each block that some daemon had freed. */
static struct heap {
    void *spare[8 * 32]; /* by size class */
    struct room fresh, small;
} common, launchers;
static struct span arenas[1024];
static size_t narenas;

static struct header *header_of(const void *memory)
{
    return (struct header *)memory - 1;
}

/* There are eight sizes for each doubling. */
static size_t size_class(size_t size, size_t *rounded)
{
    size_t last = size + sizeof(struct header) - 1;
    size_t shift = last < 256 ? 4 : 60 - (size_t)__builtin_clzl(last);

    *rounded = ((last >> shift) + 1) << shift;
    return 8 * (shift - 4) + (last >> shift);
}

static struct header *take_spare(struct heap *h, size_t class)
{
    void **memory = h->spare[class];

    h->spare[class] = *memory;
    return header_of(memory);
}

static struct header *cut(struct room *r, size_t size)
{
    r->next += size;
    return (struct header *)(void *)(r->next - size);
}

static struct header *take_fresh(struct heap *h, size_t size)
{
    if (size > (size_t)(h->fresh.end - h->fresh.next)) {
        size_t length = size + ARENA;
        char *start =
            mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (start == MAP_FAILED || narenas == LENGTH(arenas))
            sim_wrong("the simulator is out of memory");
        if (narenas)
            madvise(start, length, MADV_HUGEPAGE);
        arenas[narenas++] = (struct span){start, length};
        /* What follows a header is aligned. */
        h->fresh = (struct room){start + sizeof(struct header), start + length};
    }
    return cut(&h->fresh, size);
}

/* All hosts free their buffers at about one time, and would never need so many again. */
static struct header *take_small(struct heap *h, size_t size)
{
    struct room *room = &h->small;
    size_t rounded;

    for (size_t large = 8 * SMALL; size > (size_t)(room->end - room->next); large = rounded) {
        if (large > 64 * SMALL)
            return take_fresh(h, size);

        size_t class = size_class(large, &rounded);
        if (h->spare[class] && *(void **)h->spare[class]) {
            room->next = (char *)take_spare(h, class);
            room->end = room->next + rounded;
        }
    }
    return cut(room, size);
}

static struct heap *current_heap(void)
{
    return sim_is_metered() ? &launchers : &common;
}

static struct header *take_block(size_t size)
{
    struct heap *h = current_heap();
    size_t rounded, class = size_class(size, &rounded);

    if (h->spare[class])
        return take_spare(h, class);
    return narenas > 2 && rounded <= SMALL ? take_small(h, rounded) : take_fresh(h, rounded);
}

static struct process *owner_of(const struct header *b)
{
    size_t index = b->account - (uint32_t)FIRST_ACCOUNT;

    if (b->account == SHARED)
        return sim.current;
    return index < naccounts && accounts[index]->account == b->account ? accounts[index] : NULL;
}

static void charge(struct process *p, size_t size)
{
    uint64_t *most = p == &sim.launcher ? &sim.result->memory : &sim.result->daemon_memory;

    p->blocks++;
    p->memory += size + OVERHEAD;
    *most = MAX(*most, p->memory);
}

static void *own(struct header *b, struct process *owner, size_t size)
{
    *b = (struct header){(uint32_t)size, owner ? owner->account : NO_ACCOUNT};
    if (owner)
        charge(owner, size);
    return b + 1;
}

static void disown(struct header *b)
{
    struct process *owner = owner_of(b);

    if (owner) {
        owner->blocks--;
        owner->memory -= b->size + OVERHEAD;
    }
    if (b->account != SHARED)
        b->account = NO_ACCOUNT;
}

REPLACE(void *, malloc, size_t size)
{
    return own(take_block(size), sim.current, size);
}

/* What is used after this reads as rubbish. */
REPLACE(void, free, void *memory)
{
    size_t rounded;

    if (!memory)
        return;

    struct header *b = header_of(memory);
    disown(b);
    if (b->account == SHARED)
        return;
    if (!sim_is_metered())
        memset(memory, 0xdb, MIN(b->size, 1024));

    void **first = &current_heap()->spare[size_class(b->size, &rounded)];
    *(void **)memory = *first;
    *first = memory;
}

REPLACE(void *, calloc, size_t count, size_t size)
{
    void *memory = __wrap_malloc(count * size);

    return memset(memory, 0, count * size);
}

/* A block keeps its owner. */
REPLACE(void *, realloc, void *old, size_t size)
{
    void *memory = own(take_block(size), old ? owner_of(header_of(old)) : sim.current, size);

    if (old) {
        memcpy(memory, old, MIN(size, header_of(old)->size));
        __wrap_free(old);
    }
    return memory;
}

/* A value is never changed in place, so hosts that have the same one cannot tell that they share.
 */
REPLACE(void, value_set, struct table *t, struct span key, struct span value)
{
    static struct table shared;
    struct process *p = sim.current;
    uint32_t hash = fnv1a(value);

    REAL(value_set)(t, key, value);
    if (sim.s->library == LIBRARY_PLAIN)
        return;

    void *own = table_get(t, key), *same = table_get(&shared, BYTES_OF(hash));
    size_t size = header_of(own)->size;
    if (!same) {
        sim.current = NULL;
        table_put(&shared, BYTES_OF(hash), own);
        sim.current = p;
        header_of(own)->account = SHARED;
    } else if (header_of(same)->size == size && memcmp(same, own, size) == 0) {
        __wrap_free(table_put(t, key, same));
        charge(p, size);
    }
}

void *sim_alloc(size_t size)
{
    return memset(own(take_block(size), NULL, size), 0, size);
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
    return header_of(block)->size;
}

void heap_open_account(struct process *p)
{
    struct process *current = sim.current;

    sim.current = NULL;
    p->account = FIRST_ACCOUNT + (uint32_t)naccounts;
    p->blocks = p->memory = 0;
    *PUSH(accounts, naccounts) = p;
    sim.current = current;
}

static bool may_be_block(const char *memory)
{
    for (const struct span *a = arenas; a < arenas + narenas; a++)
        if (memory > a->ptr && memory < a->ptr + a->len)
            return (uintptr_t)memory % 16 == 0;
    return false;
}

void heap_disown_held(struct process *p, const void *object, size_t size)
{
    for (char *const *word = object; size >= sizeof *word; word++, size -= sizeof *word)
        if (may_be_block(*word) && header_of(*word)->account == p->account)
            disown(header_of(*word));
}

void heap_check_empty(const struct process *p)
{
    if (p->blocks)
        sim_wrong("%s leaves %zu blocks of memory, of %zu bytes in all",
                  p == &sim.launcher ? "the launcher" : "a daemon", (size_t)p->blocks,
                  (size_t)(p->memory - p->blocks * OVERHEAD));
}
