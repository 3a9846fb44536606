/* simulator faults FIRST COUNT       runs small jobs with one fault each, from seed FIRST
 * simulator scale                    runs large jobs, with a core for each process
 * simulator predict HOSTS EACH FENCES BYTES CORES LOGIN_US RANK_US MESSAGE_US MEGABYTE_US
 *                                    the milliseconds of a job whose hosts share those cores */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/fixture.h"
#include "job/limits.h"
#include "sim/sim.h"

static const struct costs measured = {.login_parent = 700,
                                      .login_child = 4600,
                                      .fork = 350,
                                      .message = 20,
                                      .megabyte = 1600,
                                      .latency = 0};

static uint32_t below(uint64_t *seed, uint32_t limit)
{
    return (uint32_t)(next_random(seed) % limit);
}

static struct scenario draw(uint64_t seed)
{
    struct scenario s = {.costs = measured, .seed = seed};

    s.hosts = 2 + below(&seed, below(&seed, 4) ? 6 : 14);
    s.each = 1 + below(&seed, 3);
    s.fanout = 1 + below(&seed, 4);
    s.fences = 1 + below(&seed, 3);
    s.put_bytes = below(&seed, 100) ? 8 : 20000; /* these two are enough to run out of credit */
    s.line_bytes = below(&seed, 50) ? 4 : 20000;
    s.slow_reader = below(&seed, 4) == 0;
    s.spawns = below(&seed, 3) ? 0 : 1 + below(&seed, 3);
    s.spawn_size = 1 + below(&seed, 5);
    s.restarts = below(&seed, 2) ? 0 : 1 + below(&seed, 2);
    s.repeats = below(&seed, s.restarts + 1);
    s.head_only = below(&seed, 6) == 0;
    s.stubborn = below(&seed, 4) == 0;
    s.jitter = 1U << below(&seed, 15);
    s.fault = below(&seed, FAULT_COUNT);
    s.victim = below(&seed, strikes_host(s.fault) ? s.hosts : s.hosts * s.each);
    s.stays_down = below(&seed, 2) || s.fault == FAULT_NO_LOGIN;
    s.fault_at = s.fault == FAULT_NO_LOGIN ? 0 : next_random(&seed);
    if (s.fault_at && s.fault > FAULT_NO_INIT) { /* at any moment of the same job without it */
        struct scenario healthy = s;

        healthy.fault = FAULT_NONE;
        s.fault_at %= simulate(&healthy).ended_us + 1;
    }
    return s;
}

static bool must_fail(const struct scenario *s, const struct result *r)
{
    if (strikes_host(s->fault))
        return r->struck && (!s->restarts || s->stays_down);
    return r->struck > s->restarts;
}

/* A host that is lost after its ranks have finished may have held output, and is not restarted. */
static bool may_fail(const struct scenario *s, const struct result *r)
{
    return must_fail(s, r) || (r->grazed && (!r->struck || !s->restarts || s->stays_down));
}

static const char *judge(const struct scenario *s, const struct result *r)
{
    static const uint8_t statuses[FAULT_COUNT] = {0, 3, 139, 7, 1, 1, 125, 125, 125, 125, 130};
    char culprit[32] = "SIGINT";

    if (strikes_host(s->fault))
        snprintf(culprit, sizeof culprit, "node%05u:", s->victim);
    else if (strikes_rank(s->fault))
        snprintf(culprit, sizeof culprit, "muster: rank %u on ", s->victim);
    if (*r->wrong)
        return r->wrong;
    if (strikes_rank(s->fault) && r->struck != s->repeats + 1)
        return "the fault did not come in each attempt";
    if (r->attempts > (r->struck || r->grazed ? s->restarts + 1 : 1))
        return "there were too many attempts";
    if (r->status ? r->status != statuses[s->fault] || !may_fail(s, r) : must_fail(s, r))
        return "the status is wrong";
    if (r->status && !strstr(r->verdict, culprit))
        return "the culprit is wrong";
    if (!r->status && !r->complete)
        return "it succeeded, though not all ranks finished and were heard";
    return NULL;
}

static void describe(const struct scenario *s, const struct result *r, const char *wrong)
{
    printf("seed %" PRIu64 ": %s\n  %u hosts of %u ranks, fanout %u, %u restarts, %u spawns; fault "
           "%d at %u; status %d after %u attempts\n  %s\n",
           s->seed, wrong, s->hosts, s->each, s->fanout, s->restarts, s->spawns, s->fault,
           s->victim, r->status, r->attempts, r->verdict);
}

static int run_faults(uint64_t first, uint64_t count)
{
    uint64_t failed = 0, struck = 0, restarted = 0;

    for (uint64_t seed = first; seed < first + count; seed++) {
        struct scenario s = draw(seed);

        s.verbose = getenv("SIM_VERBOSE");

        struct result r = simulate(&s);
        const char *wrong = judge(&s, &r);
        if (!wrong && seed % 50 == 0 && simulate(&s).digest != r.digest)
            wrong = "it does not replay";
        if (wrong && failed++ < 10)
            describe(&s, &r, wrong);
        struck += r.struck || r.status;
        restarted += r.attempts > 1;
    }
    printf("%" PRIu64 " simulated jobs, %" PRIu64 " struck by a fault, %" PRIu64
           " restarted: %" PRIu64 " went wrong\n",
           count, struck, restarted, failed);
    return failed != 0;
}

static bool show_large_job(uint32_t hosts, uint32_t put_bytes)
{
    struct scenario s = {hosts, 16, 128, .fences = 1, put_bytes, .costs = measured};

    s.costs.login_wait = 200000;
    s.costs.latency = 100;

    struct result r = simulate(&s);
    if (*r.wrong || r.status)
        return puts(*r.wrong ? r.wrong : r.verdict), false;
    printf("%7u %8u %5u %10.2f %9.1f %8.2f %8.1f %8.1f %12" PRIu64 "\n", hosts, hosts * s.each,
           put_bytes, (double)r.started_us / 1e6, (double)(r.fenced_us - r.started_us) / 1e3,
           (double)r.ended_us / 1e6, (double)r.bytes / 1e6, (double)r.memory / 1e6, r.descriptors);
    return fflush(stdout) == 0;
}

static int run_scale(void)
{
    /* Every host keeps every put, and here all the hosts are in one process. */
    enum { HOSTS_WITH_PUTS = 512 };
    bool sound = true;

    puts("Simulated: 16 ranks a host, logins of 200 ms, messages of 0.1 ms, the default fanout.\n"
         "The last three columns are each at the process that has most.\n"
         "  hosts    ranks   put  started s  fence ms  ended s  link MB  heap MB  descriptors");
    for (uint32_t hosts = 64; sound && hosts <= MAX_HOSTS; hosts *= 4)
        sound = show_large_job(hosts, 0);
    for (uint32_t hosts = 32; sound && hosts <= HOSTS_WITH_PUTS; hosts *= 4)
        sound = show_large_job(hosts, 200);
    return !sound;
}

static int run_prediction(const uint32_t *job, const uint32_t *machine)
{
    struct scenario s = {job[0], job[1], 128, job[2], job[3]};
    uint64_t login = machine[1];

    s.costs.shared_cores = machine[0];
    s.costs.login_parent =
        login * measured.login_parent / (measured.login_parent + measured.login_child);
    s.costs.login_child = login - s.costs.login_parent;
    s.costs.fork = machine[2];
    s.costs.message = machine[3];
    s.costs.megabyte = machine[4];

    struct result r = simulate(&s);
    return *r.wrong || r.status || printf("%.1f\n", (double)r.ended_us / 1e3) < 0;
}

int main(int argc, char **argv)
{
    enum { JOB = 4, MACHINE = 5, ARGC_MAX = 2 + JOB + MACHINE };
    uint32_t n[JOB + MACHINE] = {0};

    if (argc > ARGC_MAX)
        return 2;
    if (!sim_confine()) {
        perror("simulator: cannot confine itself with seccomp");
        return 2;
    }
    for (int i = 2; i < argc; i++)
        if (!span_u32(span_of(argv[i]), UINT32_MAX, &n[i - 2]))
            return 2;
    if (argc == 4 && strcmp(argv[1], "faults") == 0)
        return run_faults(n[0], n[1]);
    if (argc == 2 && strcmp(argv[1], "scale") == 0)
        return run_scale();
    if (argc == ARGC_MAX && strcmp(argv[1], "predict") == 0 && n[0] && n[1])
        return run_prediction(n, n + JOB);
    return 2;
}
