/* A long job on hosts that fall sick at random, with --check and --check-pairs and without. A sick
 * host's rank fails soon after it starts. Half of the faults show in --check, and the others only
 * in
 * --check-pairs, where they fail both ranks. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "job/job.h"
#include "sim/rank.h"

#define SECOND UINT64_C(1000000)
#define WORK_US (3600 * SECOND)
#define CHECKPOINT_US (120 * SECOND) /* work since the last one is lost with an attempt */
#define START_US (60 * SECOND)       /* of an attempt, before it does any work */
#define CHECK_US (15 * SECOND)

enum { HOSTS = 1000, SPARES = 12, SICK = 8 };

static struct sickness {
    uint64_t from_us; /* NEVER for a healthy host */
    bool only_in_pairs;
} * sicknesses;
static uint64_t saved_us, attempt_began_us, first_failure_us = NEVER;

static const struct sickness *sickness_of(uint32_t host)
{
    if (!sicknesses) {
        sicknesses = sim_alloc(sim.s->hosts * sizeof *sicknesses);
        for (uint32_t each = 0; each < sim.s->hosts; each++)
            sicknesses[each].from_us = NEVER;
        for (uint64_t i = 0, random = sim.s->seed + 1; i < sim.s->sick_hosts; i++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            sicknesses[(random >> 33) % HOSTS] =
                (struct sickness){i < 2 ? 0 : (random >> 13) % WORK_US, i % 2};
        }
    }
    return &sicknesses[host];
}

static void pass(void *rank)
{
    rank_leave(rank, 0);
}

static void fail_check(void *rank)
{
    rank_leave(rank, 1 << 8);
}

static void fail_work(void *ctx)
{
    struct rank *r = ctx;

    if (!r->exited && !r->fatal_signal)
        first_failure_us = MIN(first_failure_us, sim.now);
    rank_leave(r, 3 << 8);
}

static void start_work(struct rank *r, const struct sickness *s)
{
    if (r->attempt + 1 > sim.result->attempts) {
        uint64_t worked_from = attempt_began_us + START_US;

        if (first_failure_us != NEVER && first_failure_us > worked_from)
            saved_us += (first_failure_us - worked_from) / CHECKPOINT_US * CHECKPOINT_US;
        sim.result->attempts = r->attempt + 1;
        attempt_began_us = sim.now;
        first_failure_us = NEVER;
    }

    uint64_t done_at = attempt_began_us + START_US + WORK_US - saved_us;

    if (s->from_us < done_at)
        sim_at(MAX(s->from_us, attempt_began_us + START_US), fail_work, r);
    else
        sim_at(done_at, pass, r);
}

void sick_start_rank(struct rank *r, bool is_check)
{
    const struct sickness *s = sickness_of(r->daemon->host);

    if (!is_check)
        start_work(r, s);
    else if (s->from_us <= sim.now && (r->size == 2 || !s->only_in_pairs))
        sim_at(sim.now + CHECK_US, fail_check, r);
    else
        sim_at(sim.now + CHECK_US, pass, r);
}

REPLACE(void, job_note_sick_host, struct job *job, const char *host, const struct error *why,
        struct span words)
{
    uint32_t number = (uint32_t)strtoul(host + strlen("node"), NULL, 10);

    if (sickness_of(number)->from_us > sim.now)
        sim_wrong("the healthy host %s was set aside", host);
    sim.result->down++;
    REAL(job_note_sick_host)(job, host, why, words);
}

int run_sick_hosts(uint64_t first, uint64_t count)
{
    uint64_t took_us[2] = {0}, set_aside = 0, wrong = 0;

    for (uint64_t job = 0; job < 2 * count; job++) {
        struct scenario s = {.hosts = HOSTS,
                             .each = 1,
                             .mode = MODE_SPARES,
                             .slack = SPARES,
                             .restarts = 99,
                             .sick_hosts = SICK,
                             .checks = job % 2,
                             .costs = measured,
                             .seed = first + job / 2};
        struct result r = simulate(&s);

        took_us[s.checks] += r.ended_us;
        set_aside += r.down;
        if (*r.wrong || r.status) {
            printf("seed %" PRIu64 ": %s\n  %s\n", s.seed, r.wrong, r.verdict);
            wrong++;
        }
    }
    printf("%" PRIu64 " simulated jobs on %d hosts, %" PRIu64 " hosts set aside: %" PRIu64
           " went wrong\n"
           "useful work: %.0f%% of the time with checks, %.0f%% without\n",
           count, HOSTS, set_aside, wrong, 100.0 * (double)(count * WORK_US) / (double)took_us[1],
           100.0 * (double)(count * WORK_US) / (double)took_us[0]);
    return wrong || !set_aside;
}
