/* Draws a small job and its faults from a seed, and judges how it ended. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/fixture.h"
#include "sim/sim.h"

static uint32_t below(uint64_t *seed, uint32_t limit)
{
    return (uint32_t)(next_random(seed) % limit);
}

static uint32_t least_hosts(const struct scenario *s)
{
    return s->hosts - s->slack;
}

/* One of a host or of the launcher comes at any event of the job as it would run without it. */
static void add_strike(struct scenario *s, size_t index, enum fault fault, uint64_t *seed)
{
    bool has_peers = least_hosts(s) * s->each > 1;
    struct strike strike = {fault == FAULT_NO_INIT && !has_peers ? FAULT_EXIT : fault};

    strike.victim = below(seed, strikes_host(fault) ? s->hosts : least_hosts(s) * s->each);
    strike.repeats = below(seed, s->restarts + 1);
    strike.stays_down = below(seed, 2) || fault == FAULT_NO_LOGIN;
    strike.at = fault == FAULT_NO_LOGIN ? 0 : next_random(seed);
    if (strike.at && fault > FAULT_NO_INIT)
        strike.at %= simulate(s).events + 1;
    s->strikes[index] = strike;
}

static struct scenario draw(uint64_t seed)
{
    struct scenario s = {.costs = measured, .seed = seed};

    s.hosts = 2 + below(&seed, below(&seed, 4) ? 6 : 14);
    s.each = 1 + below(&seed, 3);
    s.fanout = 1 + below(&seed, 4);
    s.fences = 1 + below(&seed, 3);
    s.put_bytes = below(&seed, 200) ? 8 : 20000; /* these two are enough to run out of credit */
    s.line_bytes = below(&seed, 100) ? 4 : 20000;
    s.slow_reader = below(&seed, 4) == 0;
    s.spawns = below(&seed, 3) ? 0 : 1 + below(&seed, 3);
    s.spawn_size = 1 + below(&seed, 5);
    s.mode = below(&seed, 3) ? MODE_SURVIVE + below(&seed, 3) : MODE_PLAIN;
    if (s.mode >= MODE_SPARES)
        s.slack = 1 + (s.hosts > 2 && below(&seed, 2));
    if (s.slack || (s.mode == MODE_PLAIN && below(&seed, 2)))
        s.restarts = 1 + below(&seed, 3);
    s.grows = s.mode == MODE_ELASTIC && below(&seed, 2);
    s.head_only = below(&seed, 6) == 0;
    s.stubborn = below(&seed, 4) == 0;
    s.jitter = 1U << below(&seed, 15);
    s.pmix = !s.spawns && below(&seed, 3) == 0;
    s.signal_us = below(&seed, 3) ? 0 : UINT64_C(1) << below(&seed, 26);
    add_strike(&s, 0, below(&seed, FAULT_COUNT), &seed);
    if ((s.restarts || s.mode) && below(&seed, 2))
        add_strike(&s, 1, FAULT_DAEMON_DIES + below(&seed, 3), &seed);
    return s;
}

static bool is_blamed(const struct strike *s, const struct result *r)
{
    char culprit[32] = "SIGINT";

    if (strikes_host(s->fault))
        snprintf(culprit, sizeof culprit, "node%05u:", s->victim);
    else if (strikes_rank(s->fault))
        snprintf(culprit, sizeof culprit, "muster: rank %u on ", s->victim);
    return r->status == fault_status(s->fault) && strstr(r->verdict, culprit);
}

static bool was_interrupted(const struct scenario *s, const struct result *r)
{
    return s->strikes[0].fault == FAULT_INTERRUPT && r->struck[0];
}

/* Whether the faults were more than the job was asked to outlive. */
static bool may_fail(const struct scenario *s, const struct result *r)
{
    enum fault first = s->strikes[0].fault;

    if (was_interrupted(s, r) ||
        r->down + s->grows > s->slack + (s->mode == MODE_SURVIVE) * STRIKES)
        return true;
    /* A host that has never been reached costs no restart: its name may be mistyped. */
    if (r->missed_first_login && !r->attempts && r->struck[0] + r->struck[1] + s->grows > s->slack)
        return true;
    if (s->mode == MODE_SURVIVE)
        return r->survivors == 0 ||
               (r->struck[0] && (first == FAULT_ABORT || first == FAULT_NO_INIT));
    /* A host that is lost as the job ends may have held output, and nothing is left to restart. */
    return r->struck[0] + r->struck[1] > s->restarts || (r->started && r->finished == r->started);
}

static const char *judge_failure(const struct scenario *s, const struct result *r)
{
    /* The host that is late may be the one too many. */
    bool blamed = s->grows && is_blamed(&(struct strike){FAULT_NO_LOGIN, s->hosts - 1}, r);

    for (size_t i = 0; i < STRIKES; i++)
        blamed |= r->struck[i] && is_blamed(&s->strikes[i], r);
    if (!may_fail(s, r))
        return "it failed, though it could have gone on";
    return blamed ? NULL : "the status or the culprit is wrong";
}

static const char *judge_success(const struct scenario *s, const struct result *r)
{
    bool struck = r->struck[0] || r->struck[1];
    uint32_t most = (s->mode == MODE_SPARES ? least_hosts(s) : s->hosts) * s->each;

    if (r->size > most || r->size < (struck ? least_hosts(s) * s->each : most))
        return "its size is wrong";
    if (s->mode == MODE_SURVIVE && struck)
        return (r->finished || s->strikes[0].fault == FAULT_NO_INIT) &&
                       r->survivors + r->victims == r->started
                   ? NULL
                   : "it succeeded, though not all survivors finished";
    if (r->heard != r->size + s->spawns * s->spawn_size || r->heard != r->started)
        return "it succeeded, though not all ranks finished and were heard";
    return NULL;
}

static const char *judge(const struct scenario *s, const struct result *r)
{
    uint32_t faults = r->struck[0] + r->struck[1];
    uint32_t growths = s->mode == MODE_ELASTIC ? faults + s->grows : 0;

    if (*r->wrong)
        return r->wrong;
    if (strikes_rank(s->strikes[0].fault) && !r->struck[0] && !r->struck[1] && !s->grows)
        return "the fault never came";
    if (r->attempts > 1 + MIN(faults, s->restarts) + growths)
        return "there were too many attempts";
    return r->status ? judge_failure(s, r) : judge_success(s, r);
}

static void describe(const struct scenario *s, const struct result *r, const char *wrong)
{
    static const char *const modes[] = {"plain", "survive", "spares", "elastic"};
    static const char *const faults[FAULT_COUNT] = {
        "none",        "exit",          "crash",   "abort",    "no finalize", "no init",
        "dead daemon", "frozen daemon", "cut off", "no login", "interrupt"};

    printf("seed %" PRIu64 ": %s\n  %s: %u hosts of %u ranks, fanout %u, %u restarts, %u spawns",
           s->seed, wrong, modes[s->mode], s->hosts, s->each, s->fanout, s->restarts, s->spawns);
    printf("%s%s", s->pmix ? ", PMIx" : "", r->signalled ? ", a signal" : "");
    for (size_t i = 0; i < STRIKES; i++)
        if (r->struck[i])
            printf("; %s at %u", faults[s->strikes[i].fault], s->strikes[i].victim);
    printf("; status %d after %u attempts\n  %s\n", r->status, r->attempts, r->verdict);
}

int run_faults(uint64_t first, uint64_t count)
{
    uint64_t failed = 0, struck = 0, restarted = 0, reattached = 0;

    for (uint64_t seed = first; seed < first + count; seed++) {
        struct scenario s = draw(seed);

        s.verbose = getenv("SIM_VERBOSE");

        struct result r = simulate(&s);
        const char *wrong = judge(&s, &r);
        if (!wrong && seed % 50 == 0 && simulate(&s).digest != r.digest)
            wrong = "it does not replay";
        if (wrong && failed++ < 40)
            describe(&s, &r, wrong);
        struck += r.struck[0] || r.struck[1];
        restarted += r.attempts > 1;
        reattached += r.calls > 0;
    }
    printf("%" PRIu64 " simulated jobs, %" PRIu64 " struck by a fault, %" PRIu64
           " restarted, %" PRIu64 " with a re-attachment: %" PRIu64 " went wrong\n",
           count, struck, restarted, reattached, failed);
    return failed != 0;
}
