/* The clock, the queue of events, and the count of each process's memory. */
#include <string.h>

#include "fuzz/fixture.h"
#include "sim/sim.h"

struct event {
    uint64_t at, serial;
    struct process *process;
    action *act;
    void *arg;
};

struct header {
    struct process *owner;
    size_t size;
};

static struct process *current;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_malloc(size_t size);
void __real_free(void *memory);
void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *old, size_t size);
void __wrap_free(void *memory);

void *__wrap_malloc(size_t size)
{
    struct header *h = __real_malloc(sizeof *h + size);

    if (!h)
        return NULL;
    *h = (struct header){current, size + sizeof *h};
    if (current && (current->memory += (int64_t)h->size) > current->peak_memory)
        current->peak_memory = current->memory;
    return h + 1;
}

void __wrap_free(void *memory)
{
    struct header *h = memory ? (struct header *)memory - 1 : NULL;

    if (h && h->owner)
        h->owner->memory -= (int64_t)h->size;
    __real_free(h);
}

void *__wrap_calloc(size_t count, size_t size)
{
    void *memory = __wrap_malloc(count * size);

    return memory ? memset(memory, 0, count * size) : NULL;
}

void *__wrap_realloc(void *old, size_t size)
{
    size_t had = old ? ((struct header *)old - 1)->size - sizeof(struct header) : 0;
    void *memory = had >= size && old ? old : __wrap_malloc(size);

    if (old && memory && memory != old) {
        memcpy(memory, old, had);
        __wrap_free(old);
    }
    return memory;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void *sim_alloc(size_t size)
{
    struct process *owner = current;

    current = NULL;

    void *memory = xcalloc(1, size);
    current = owner;
    return memory;
}

uint64_t sim_jitter(struct sim *sim)
{
    uint64_t draw = next_random(&sim->random);

    /* Mostly short, and now and then long, as real delays are. */
    return sim->s->jitter ? (draw >> 8) % sim->s->jitter >> draw % 8 : 0;
}

static bool precedes(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->serial < b->serial;
}

static void push(struct sim *sim, struct event e)
{
    struct process *owner = current;
    size_t at = sim->nevents;

    current = NULL;
    *PUSH(sim->heap, sim->nevents) = e;
    current = owner;
    for (; at && precedes(&e, &sim->heap[(at - 1) / 2]); at = (at - 1) / 2)
        sim->heap[at] = sim->heap[(at - 1) / 2];
    sim->heap[at] = e;
}

static struct event pop(struct sim *sim)
{
    struct event first = sim->heap[0], last = sim->heap[--sim->nevents];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < sim->nevents; at = child) {
        child += child + 1 < sim->nevents && precedes(&sim->heap[child + 1], &sim->heap[child]);
        if (!precedes(&sim->heap[child], &last))
            break;
        sim->heap[at] = sim->heap[child];
    }
    sim->heap[at] = last;
    return first;
}

void sim_at(struct process *p, uint64_t at, action *act, void *arg)
{
    push(p->sim, (struct event){at, ++p->sim->serial, p, act, arg});
}

uint64_t sim_spend(struct process *p, uint64_t cost)
{
    struct sim *sim = p->sim;
    uint64_t start = MAX(sim->now, p->busy_until), *core = NULL;

    for (unsigned i = 0; i < sim->s->costs.shared_cores; i++)
        if (!core || sim->cores[i] < *core)
            core = &sim->cores[i];
    /* Shared cores are never idle while there is work, so they are booked apart from the process.
     */
    if (core)
        *core = MAX(*core, sim->now) + cost;
    return p->busy_until = MAX(start + cost, core ? *core : 0);
}

bool sim_step(struct sim *sim)
{
    if (sim->nevents == 0)
        return false;

    struct event e = pop(sim);
    uint64_t mark[] = {sim->result.digest, e.at, e.process->host};
    sim->result.digest = fnv1a(BYTES_OF(mark));
    sim->now = MAX(sim->now, e.at);
    current = e.process;
    e.act(e.process, e.arg);
    process_settle(e.process);
    current = NULL;
    return true;
}
