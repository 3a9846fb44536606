/* simulator faults FIRST COUNT       runs small jobs with up to two faults each, from seed FIRST;
 *                                    with SIM_VERBOSE set, it shows their timelines
 * simulator scale                    runs large jobs, with a core for each process
 * simulator predict HOSTS EACH FENCES BYTES CORES LOGIN_US RANK_US MESSAGE_US MEGABYTE_US
 *                                    the milliseconds of a job whose hosts share those cores */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "job/limits.h"
#include "sim/sim.h"

const struct costs measured = {.login_parent = 700,
                               .login_child = 4600,
                               .fork = 350,
                               .message = 20,
                               .megabyte = 1600,
                               .latency = 0};

static bool show_large_job(uint32_t hosts, uint32_t each, uint32_t put_bytes)
{
    struct scenario s = {hosts, each, 128, .fences = 1, put_bytes, .costs = measured};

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
    enum { HOSTS_WITH_PUTS = 512, RANKS_MAX = 262144 };
    bool sound = true;

    puts("Simulated: logins of 200 ms, messages of 0.1 ms, the default fanout.\n"
         "The last three columns are each at the process that has most.\n"
         "  hosts    ranks   put  started s  fence ms  ended s  link MB  heap MB  descriptors");
    for (uint32_t hosts = 64; sound && hosts <= MAX_HOSTS; hosts *= 4)
        sound = show_large_job(hosts, MIN(16, RANKS_MAX / hosts), 0);
    for (uint32_t hosts = 32; sound && hosts <= HOSTS_WITH_PUTS; hosts *= 4)
        sound = show_large_job(hosts, 16, 200);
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
