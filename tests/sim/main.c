/* simulator faults FIRST COUNT       runs small jobs with up to two faults each, from seed FIRST;
 *                                    with SIM_VERBOSE set, it shows their timelines
 * simulator pools FIRST COUNT        does the same with pools of tasks
 * simulator scale                    runs large jobs, with a core for each process
 * simulator job LIBRARY HOSTS EACH BYTES
 *                                    runs one of them; LIBRARY is none, openmpi5, mpich5 or mpich4
 * simulator hang HOSTS EACH          shows how long the stacks of a job that hangs take
 * simulator rate                     shows how many tasks a second one launcher can run
 * simulator rate HOSTS SLOTS TASKS   shows that for one pool
 * simulator predict HOSTS EACH FENCES BYTES CORES LOGIN_US RANK_US MESSAGE_US MEGABYTE_US
 *                                    the milliseconds of a job whose hosts share those cores */
#include <stdio.h>
#include <string.h>

#include "placement/limits.h"
#include "sim/sim.h"

const struct costs measured = {.login_parent = 700,
                               .login_child = 4600,
                               .fork = 350,
                               .message = 20,
                               .megabyte = 1600,
                               .latency = 0};

static const char *const libraries[] = {"none", "openmpi5", "mpich5", "mpich4"};

struct large_job {
    enum library library;
    uint32_t hosts, each, put_bytes;
};

static bool simulate_on_cluster(struct scenario *s, struct result *r)
{
    s->costs = measured;
    s->costs.login_wait = 200000;
    s->costs.latency = 100;
    s->costs.meters_launcher = true;
    *r = simulate(s);
    if (*r->wrong || r->status)
        puts(*r->wrong ? r->wrong : r->verdict);
    return !*r->wrong && !r->status;
}

static int run_large_jobs(const struct large_job *jobs, size_t count)
{
    puts("Simulated: logins of 200 ms, messages of 0.1 ms, the default fanout.\n"
         "library    hosts    ranks   put  started s  ended s  metered s  link MB  launcher MB  "
         "daemon MB");
    for (const struct large_job *j = jobs; j < jobs + count; j++) {
        struct scenario s = {j->hosts,
                             j->each,
                             .fences = 1,
                             j->put_bytes,
                             .library = j->library,
                             .pmix = j->library == LIBRARY_OPEN_MPI};
        struct result r;

        if (!simulate_on_cluster(&s, &r))
            return 1;
        printf("%-8s %7u %8u %5u %10.2f %8.2f %10.2f %8.1f %12.1f %10.1f\n", libraries[j->library],
               j->hosts, j->hosts * j->each, j->put_bytes, (double)r.started_us / 1e6,
               (double)r.ended_us / 1e6, (double)r.metered_us / 1e6, (double)r.bytes / 1e6,
               (double)r.memory / 1e6, (double)r.daemon_memory / 1e6);
    }
    return 0;
}

/* Each library's last is about the most that fits in 13 GB, with all the hosts in one process. */
static int run_scale(void)
{
    static const struct large_job jobs[] = {
        {LIBRARY_PLAIN, 1024, 16},          {LIBRARY_PLAIN, MAX_HOSTS, 4},
        {LIBRARY_PLAIN, 8192, 128},         {LIBRARY_OPEN_MPI, 128, 128, 200},
        {LIBRARY_OPEN_MPI, 1024, 128, 200}, {LIBRARY_OPEN_MPI, 8192, 128, 200},
        {LIBRARY_MPICH5, 128, 128, 200},    {LIBRARY_MPICH5, 2048, 128, 200},
        {LIBRARY_MPICH4, 128, 128, 200},    {LIBRARY_MPICH4, 256, 128, 200}};

    return run_large_jobs(jobs, LENGTH(jobs));
}

static int run_one_job(const char *name, const uint32_t *n)
{
    struct large_job job = {LIBRARY_PLAIN, n[0], n[1], n[2]};

    while (job.library < LENGTH(libraries) && strcmp(name, libraries[job.library]) != 0)
        job.library++;
    if (job.library == LENGTH(libraries) || !job.hosts || !job.each ||
        (job.library == LIBRARY_OPEN_MPI && __builtin_popcount(job.hosts * job.each) != 1))
        return 2;
    return run_large_jobs(&job, 1);
}

struct large_pool {
    uint32_t hosts, slots, tasks;
};

static int run_large_pools(const struct large_pool *pools, size_t count)
{
    puts("Simulated: empty tasks of one rank, each logged, with messages of 0.1 ms.\n"
         "  hosts  slots    tasks  tasks/s  metered us  reads and writes  launcher MB");
    for (size_t i = 0; i < count; i++) {
        struct scenario s = {pools[i].hosts, pools[i].slots, .tasks = pools[i].tasks};
        struct result r;

        if (!simulate_on_cluster(&s, &r))
            return 1;
        printf("%7u %6u %8u %8.0f %11.1f %17.2f %12.1f\n", s.hosts, s.hosts * s.each, s.tasks,
               s.tasks * 1e6 / (double)(r.ended_us - r.opened_us), (double)r.metered_us / s.tasks,
               (double)r.messages / s.tasks, (double)r.memory / 1e6);
    }
    return 0;
}

static int run_rate(void)
{
    static const struct large_pool pools[] = {
        {1, 16, 20000},   {4, 16, 50000},    {16, 16, 100000},   {16, 16, 1000000},
        {64, 16, 100000}, {256, 16, 100000}, {1024, 16, 200000}, {4096, 16, 400000}};

    return run_large_pools(pools, LENGTH(pools));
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
    bool is_job = argc == 6 && strcmp(argv[1], "job") == 0;
    for (int i = 2 + is_job; i < argc; i++)
        if (!span_u32(span_of(argv[i]), UINT32_MAX, &n[i - 2]))
            return 2;
    if (argc == 4 && strcmp(argv[1], "faults") == 0)
        return run_faults(n[0], n[1]);
    if (argc == 4 && strcmp(argv[1], "pools") == 0)
        return run_pools(n[0], n[1]);
    if (argc == 4 && strcmp(argv[1], "sick") == 0)
        return run_sick_hosts(n[0], n[1]);
    if (argc == 4 && strcmp(argv[1], "hang") == 0 && n[0] && n[1])
        return run_hang(n[0], n[1]);
    if (is_job)
        return run_one_job(argv[2], n + 1);
    if (argc == 2 && strcmp(argv[1], "rate") == 0)
        return run_rate();
    if (argc == 5 && strcmp(argv[1], "rate") == 0 && n[0] && n[1] && n[2])
        return run_large_pools(&(struct large_pool){n[0], n[1], n[2]}, 1);
    if (argc == 2 && strcmp(argv[1], "scale") == 0)
        return run_scale();
    if (argc == ARGC_MAX && strcmp(argv[1], "predict") == 0 && n[0] && n[1])
        return run_prediction(n, n + JOB);
    return 2;
}
