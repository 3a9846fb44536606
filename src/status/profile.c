#include "status/profile.h"

#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "stack/backtrace.h"
#include "status/stack.h"

/* In a job that synchronises, the time that sampling takes from any one rank is lost to all. So a
 * host samples as often as it can within 1.5% of one CPU, between 10 and 100 times a second. */
enum { CPU_SHARE = 67, PERIOD_MIN_US = 10000, PERIOD_MAX_US = 100000 };
enum { FUNCTIONS_MAX = 64 }; /* for one rank; any further ones count as OTHERS */
#define OTHERS "other functions"

struct sampled {
    struct tracee tracee;
    bool has_exited; /* so its pid may be another process's by now */
    struct profile_entry *entries;
    size_t count;
    struct profile_entry *latest; /* where the last sample found it; NULL if there was none */
};

void profile_entry_encode(struct profile_entry entry, struct buf *out)
{
    buf_u32(out, entry.samples);
    buf_u8(out, entry.is_wait);
    buf_bytes(out, entry.function);
}

struct profile_entry profile_entry_decode(struct reader *r)
{
    struct profile_entry entry = {.samples = reader_u32(r)};

    entry.is_wait = reader_u8(r);
    entry.function = reader_bytes(r);
    return entry;
}

static struct profile_entry *find_entry(struct sampled *s, struct span function, bool is_wait)
{
    for (size_t i = 0; i < s->count; i++)
        if (s->entries[i].is_wait == is_wait && span_equal(s->entries[i].function, function))
            return &s->entries[i];
    if (s->count >= FUNCTIONS_MAX && !is_wait && !span_is(function, OTHERS))
        return find_entry(s, SPAN(OTHERS), false);

    struct profile_entry *entry = PUSH(s->entries, s->count);
    *entry =
        (struct profile_entry){.is_wait = is_wait, .function = {span_dup(function), function.len}};
    return entry;
}

static void take_sample(struct sampled *s, struct buf *stack, struct buf *function)
{
    buf_clear(stack);
    buf_clear(function);
    if (!s->has_exited)
        s->has_exited = !backtrace_take(&s->tracee, s->tracee.space.pid, stack).letter;

    bool is_wait = stack_call(buf_span(stack), function);
    if (!is_wait)
        stack_function(buf_span(stack), function);
    s->latest = function->len ? find_entry(s, buf_span(function), is_wait) : NULL;
}

static uint64_t cpu_us(void)
{
    struct timespec used;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
}

/* A fixed period could fall into step with the program's loop, and see only one part of it. */
static uint64_t vary(uint64_t period_us, uint64_t *random)
{
    *random = *random * 6364136223846793005 + 1442695040888963407;
    return period_us / 2 + (*random >> 33) % period_us;
}

/* When a sample is due must not depend on what the last one found, or the shares would be skewed.
 * Yet a busy rank costs more to sample than a sleeping one, and on a crowded host it takes long to
 * stop. So the period follows the average cost, and a round also stands for the rounds that it has
 * delayed. */
static void sample_for(struct sampled *all, size_t count, uint32_t duration_ms)
{
    struct buf stack = {0}, function = {0};

    for (size_t i = 0; i < count; i++) /* this round reads the symbols, and is not counted */
        take_sample(&all[i], &stack, &function);

    uint64_t due = clock_us(), end = due + 1000 * (uint64_t)duration_ms, random = due,
             began_cpu_us = cpu_us();
    for (uint64_t rounds = 1; due < end; rounds++) {
        size_t exited = 0;

        for (size_t i = 0; i < count; i++) {
            take_sample(&all[i], &stack, &function);
            exited += all[i].has_exited;
        }
        if (exited == count)
            break;

        uint64_t affordable = (cpu_us() - began_cpu_us) / rounds * CPU_SHARE, now = clock_us();
        uint64_t period = MAX(PERIOD_MIN_US, MIN(affordable, PERIOD_MAX_US));
        do {
            for (size_t i = 0; i < count; i++)
                if (all[i].latest)
                    all[i].latest->samples++;
            due += vary(period, &random);
        } while (due < MIN(now, end));
        usleep((useconds_t)(due - MIN(now, due)));
    }
    buf_fini(&stack);
    buf_fini(&function);
}

void profile_processes(const pid_t *pids, size_t count, uint32_t duration_ms, struct buf *out)
{
    struct sampled *all = xcalloc(count, sizeof *all);
    struct table modules = {0};

    for (size_t i = 0; i < count; i++)
        tracee_open(&all[i].tracee, pids[i], &modules);
    sample_for(all, count, duration_ms);
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < all[i].count; j++) {
            if (all[i].entries[j].samples)
                profile_entry_encode(all[i].entries[j], &out[i]);
            free((char *)all[i].entries[j].function.ptr);
        }
        free(all[i].entries);
        tracee_close(&all[i].tracee);
    }
    modules_fini(&modules);
    free(all);
}
