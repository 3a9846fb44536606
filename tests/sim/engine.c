/* The clock, the queue of events, and chance. */
#include <stdarg.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/table.h"
#include "fuzz/fixture.h"
#include "sim/sim.h"

#define PATIENCE_US UINT64_C(3600000000)

struct event {
    uint64_t at, serial;
    callback *act;
    void *ctx;
};

struct sim sim;

static struct event *heap;
static size_t nevents, capacity;
static uint64_t serial, cores[8];
static uint64_t resumed_ns, metered_ns;

void sim_wrong(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(sim.result->wrong, sizeof sim.result->wrong, format, args);
    va_end(args);
    _exit(0);
}

uint64_t sim_draw(uint64_t below)
{
    return (next_random(&sim.random) >> 8) % below;
}

/* Mostly short, and now and then long, as real delays are. */
uint64_t sim_jitter(void)
{
    if (!sim.s->jitter)
        return 0;

    uint64_t most = sim_draw(sim.s->jitter);
    return most >> sim_draw(8);
}

static bool precedes(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->serial < b->serial;
}

void sim_at(uint64_t when, callback *act, void *ctx)
{
    struct event e = {when, ++serial, act, ctx};
    size_t at = nevents++;

    if (at == capacity)
        heap = xrealloc(heap ? heap : sim_alloc(1), (capacity = 2 * capacity + 64) * sizeof e);
    for (; at && precedes(&e, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = e;
}

static struct event pop(void)
{
    struct event first = heap[0], last = heap[--nevents];
    size_t at = 0;

    for (size_t child; (child = 2 * at + 1) < nevents; at = child) {
        child += child + 1 < nevents && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

bool sim_step(void)
{
    if (nevents == 0 || sim.now > (sim.s->sick_hosts ? 10 : 1) * PATIENCE_US)
        return false;

    for (size_t i = 0; i < STRIKES; i++)
        if (sim.s->strikes[i].fault > FAULT_NO_INIT && sim.s->strikes[i].at == sim.events)
            fault_strike(i);
    sim.events++;

    struct event e = pop();
    uint64_t mark[] = {sim.result->digest, e.at, e.serial};
    sim.result->digest = fnv1a(BYTES_OF(mark));
    sim.now = MAX(sim.now, e.at);
    e.act(e.ctx);
    return true;
}

/* Shared cores are never idle while there is work, so they are booked apart from the process. */
uint64_t sim_spend(struct process *p, uint64_t cost)
{
    uint64_t start = MAX(sim.now, p->busy_until), *core = NULL;

    for (unsigned i = 0; i < MIN(sim.s->costs.shared_cores, LENGTH(cores)); i++)
        if (!core || cores[i] < *core)
            core = &cores[i];
    if (core)
        *core = MAX(*core, sim.now) + cost;
    return p->busy_until = MAX(start + cost, core ? *core : 0);
}

REPLACE(int, clock_gettime, clockid_t clock, struct timespec *out)
{
    uint64_t us = 1000000 + (sim.current ? sim.current->clock : sim.now);

    *out = (struct timespec){(time_t)(us / 1000000), (long)(us % 1000000 * 1000)};
    return 0;
}

bool sim_is_metered(void)
{
    return sim.current == &sim.launcher && sim.s->costs.meters_launcher;
}

static uint64_t cpu_time_ns(void)
{
    struct timespec t;

    REAL(clock_gettime)(CLOCK_THREAD_CPUTIME_ID, &t);
    return (uint64_t)t.tv_sec * 1000000000 + (uint64_t)t.tv_nsec;
}

void meter_resume(void)
{
    if (sim_is_metered())
        resumed_ns = cpu_time_ns();
}

void meter_pause(void)
{
    if (!sim_is_metered())
        return;
    metered_ns += cpu_time_ns() - resumed_ns;
    sim_spend(&sim.launcher, metered_ns / 1000 - sim.result->metered_us);
    sim.result->metered_us = metered_ns / 1000;
}

REPLACE(ssize_t, getrandom, void *out, size_t size, unsigned flags)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)out)[i] = (unsigned char)sim_draw(256);
    return (ssize_t)size;
}
