/* Draws a small pool and its faults from a seed, and judges how it ended. tasks.c judges each task.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/fixture.h"
#include "sim/sim.h"

static uint32_t below(uint64_t *seed, uint32_t limit)
{
    return (uint32_t)(next_random(seed) % limit);
}

static struct scenario draw(uint64_t seed)
{
    struct scenario s = {.costs = measured, .seed = seed, .varied_tasks = true};

    s.hosts = 1 + below(&seed, 8);
    s.each = 1 + below(&seed, 4);
    s.fanout = below(&seed, 2) ? 0 : 1 + below(&seed, 3);
    s.tasks = 1 + below(&seed, 40);
    s.fences = 1;
    s.put_bytes = 8;
    s.line_bytes = below(&seed, 100) ? 4 : 20000;
    s.pmix = below(&seed, 3) == 0;
    s.slow_reader = below(&seed, 4) == 0;
    s.stubborn = below(&seed, 4) == 0;
    s.jitter = 1U << below(&seed, 15);
    s.sick_every = below(&seed, 3) ? 0 : 2 + below(&seed, 7);
    s.task_us =
        below(&seed, 2) ? 0 : below(&seed, 15000000); /* lost hosts then come back in time */
    for (uint32_t i = 0, count = below(&seed, STRIKES + 1); i < count; i++) {
        struct strike strike = {FAULT_DAEMON_DIES + below(&seed, 3), below(&seed, s.hosts)};

        if (i == 0 && below(&seed, 8) == 0)
            strike.fault = FAULT_INTERRUPT;
        strike.stays_down = strikes_host(strike.fault) && below(&seed, 3) == 0;
        strike.at = next_random(&seed) % (simulate(&s).events + 1);
        s.strikes[i] = strike;
    }
    return s;
}

static const char *judge(const struct scenario *s, const struct result *r)
{
    bool struck = r->struck[0] || r->struck[1];
    bool interrupted = s->strikes[0].fault == FAULT_INTERRUPT && r->struck[0];

    if (*r->wrong)
        return r->wrong;
    if (interrupted && r->status == fault_status(FAULT_INTERRUPT))
        return NULL;
    /* A pool that loses a host before it opens does not open. */
    if (struck && r->status == fault_status(FAULT_DAEMON_DIES) &&
        (!r->has_slots || !r->logged_tasks))
        return NULL;
    if (r->logged_tasks != s->tasks)
        return "not every task was run";
    return !r->status == !r->failed_tasks ? NULL : "the status is wrong";
}

/* The queue is full by the end of the shorter run, so the longer one may need no more. */
static bool memory_is_flat(void)
{
    enum { TASKS = 2500, TIMES = 4 };
    struct scenario s = {
        4, 4, .fences = 1, 8, .tasks = TASKS, .varied_tasks = true, .costs = measured};
    struct result few = simulate(&s);

    /* A link's buffer doubles once, when a read first ends inside a frame. So that the short runs
     * are as likely to meet that as the long one, they have as many tasks in all. */
    for (s.seed = 1; s.seed < TIMES; s.seed++) {
        struct result again = simulate(&s);

        few.daemon_memory = MAX(few.daemon_memory, again.daemon_memory);
    }
    s.seed = 0;
    s.tasks *= TIMES;

    struct result many = simulate(&s);
    const char *wrong = judge(&s, &many);
    printf("peak heap for %u and %u tasks: %" PRIu64 " and %" PRIu64 " kB in the launcher, %" PRIu64
           " and %" PRIu64 " kB in a daemon%s%s\n",
           TASKS, s.tasks, few.memory / 1000, many.memory / 1000, few.daemon_memory / 1000,
           many.daemon_memory / 1000, wrong ? "; " : "", wrong ? wrong : "");
    return !wrong && many.memory < few.memory * 11 / 10 &&
           many.daemon_memory < few.daemon_memory * 11 / 10;
}

/* All the tasks run at once. What the launcher still holds after them is the hosts' and the links'.
 */
static bool a_running_task_is_small(void)
{
    enum { MOST_BYTES = 4000 };
    struct scenario s = {64, 16, .tasks = 64 * 16, .task_us = 10000000, .costs = measured};
    struct result r = simulate(&s);
    const char *wrong = judge(&s, &r);
    uint64_t bytes = (r.memory - r.last_memory) / s.tasks;

    printf("a running task holds %" PRIu64 " bytes of the launcher's heap%s%s\n", bytes,
           wrong ? "; " : "", wrong ? wrong : "");
    return !wrong && bytes < MOST_BYTES;
}

static bool sick_hosts_cost_no_task(void)
{
    struct scenario s = {.hosts = 300,
                         .each = 2,
                         .fences = 1,
                         .tasks = 6000,
                         .sick_every = 30,
                         .task_us = 1000000,
                         .jitter = 1000,
                         .costs = measured};
    struct result r = simulate(&s);
    const char *wrong = judge(&s, &r);

    printf(
        "%u tasks on %u hosts, %u of them sick: %u set aside, %u tasks run again, %u failed%s%s\n",
        s.tasks, s.hosts, s.hosts / s.sick_every, r.set_aside, r.reruns, r.failed_tasks,
        wrong ? "; " : "", wrong ? wrong : "");
    return !wrong && !r.failed_tasks && r.set_aside == s.hosts / s.sick_every;
}

int run_pools(uint64_t first, uint64_t count)
{
    uint64_t failed = 0, struck = 0, tasks = 0, failed_tasks = 0, set_aside = 0, came_back = 0;

    for (uint64_t seed = first; seed < first + count; seed++) {
        struct scenario s = draw(seed);

        s.verbose = getenv("SIM_VERBOSE");

        struct result r = simulate(&s);
        const char *wrong = judge(&s, &r);
        if (wrong && failed++ < 40)
            printf("seed %" PRIu64
                   ": %s\n  %u tasks on %u hosts of %u slots, fanout %u; status %d\n  %s\n",
                   seed, wrong, s.tasks, s.hosts, s.each, s.fanout, r.status, r.verdict);
        struck += r.struck[0] || r.struck[1];
        tasks += r.logged_tasks;
        failed_tasks += r.failed_tasks;
        set_aside += r.set_aside;
        came_back += r.came_back;
    }
    printf("%" PRIu64 " simulated pools, %" PRIu64 " struck by a fault, %" PRIu64 " tasks, %" PRIu64
           " of them failed, %" PRIu64 " hosts set aside, %" PRIu64 " came back: %" PRIu64
           " pools went wrong\n",
           count, struck, tasks, failed_tasks, set_aside, came_back, failed);
    return (count > 1 &&
            !(memory_is_flat() && a_running_task_is_small() && sick_hosts_cost_no_task())) ||
           failed;
}
